"""ferro3d's kernels for Python: under existing PyTorch3D and MinkowskiEngine code, and as a few functions.

Importing this package changes nothing else, and imports neither torch nor NumPy. Call `install`, or run a
script with `python -m ferro3d`, to serve `pytorch3d._C` and `MinkowskiEngine`.

Every function raises `ValueError` for an argument of the wrong shape or range, and `TypeError` for one of the
wrong type. Matrices `[4, 4]` are for column vectors.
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
    keep_points,
    orient_faces,
    remove_degenerate_faces,
    remove_repeated_faces,
    remove_unused_verts,
    report,
    weld,
)
from ._files import Scores, compare, load, load_gaussians, picture, save
from ._fitting import LargeSteps, psnr, ssim
from ._functions import antialias, chamfer, chamfer_l1, knn, silhouette
from ._install import install
from ._mesh_index import ClosestPoints, MeshIndex, RayHits, volumetric_iou, voxelize
from ._models import Gaussians, Model
from ._scans import (
    Alignment,
    Downsampled,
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
    "Downsampled",
    "Edited",
    "Gaussians",
    "LargeSteps",
    "MeshIndex",
    "MeshReport",
    "Model",
    "RayHits",
    "Scores",
    "Tsdf",
    "antialias",
    "chamfer",
    "chamfer_l1",
    "clean",
    "compare",
    "connected_components",
    "decimate",
    "fit_unit_ball",
    "fit_unit_cube",
    "icp",
    "install",
    "keep_faces",
    "keep_largest_component",
    "keep_points",
    "knn",
    "load",
    "load_gaussians",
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
