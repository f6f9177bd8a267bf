"""ferro3d's kernels for Python: under existing PyTorch3D and MinkowskiEngine code, and as a few functions.

Importing this package changes nothing else, and imports neither torch nor NumPy. Call `install`, or run a
script with `python -m ferro3d`, to serve `pytorch3d._C` and `MinkowskiEngine`.
"""

from . import _native
from ._cleanup import (
    Edited,
    MeshReport,
    clean,
    connected_components,
    decimate,
    fit_unit_ball,
    fit_unit_cube,
    keep_faces,
    keep_largest_component,
    orient_faces,
    remove_degenerate_faces,
    remove_repeated_faces,
    remove_unused_verts,
    report,
    weld,
)
from ._fitting import LargeSteps, psnr, ssim
from ._functions import antialias, chamfer, chamfer_l1, knn, silhouette
from ._install import install
from ._mesh_index import ClosestPoints, MeshIndex, RayHits, volumetric_iou, voxelize
from ._models import Model, load, picture, save
from ._scans import (
    Alignment,
    Tsdf,
    icp,
    marching_cubes,
    oriented_normals,
    points_from_depths,
    radius_inliers,
    statistical_inliers,
    voxel_downsample,
)
from ._splats import rasterization

__all__ = [
    "Alignment",
    "ClosestPoints",
    "Edited",
    "LargeSteps",
    "MeshIndex",
    "MeshReport",
    "Model",
    "RayHits",
    "Tsdf",
    "antialias",
    "chamfer",
    "chamfer_l1",
    "clean",
    "connected_components",
    "decimate",
    "fit_unit_ball",
    "fit_unit_cube",
    "icp",
    "install",
    "keep_faces",
    "keep_largest_component",
    "knn",
    "load",
    "marching_cubes",
    "orient_faces",
    "oriented_normals",
    "picture",
    "points_from_depths",
    "psnr",
    "radius_inliers",
    "rasterization",
    "remove_degenerate_faces",
    "remove_repeated_faces",
    "remove_unused_verts",
    "report",
    "save",
    "silhouette",
    "ssim",
    "statistical_inliers",
    "volumetric_iou",
    "voxel_downsample",
    "voxelize",
    "weld",
]
__version__ = _native.VERSION
