"""Filtering and aligning point clouds, and fusing depth images, for torch tensors and NumPy arrays.

A cloud is `[P, 3]`. Cameras are OpenCV's, as in Open3D: `intrinsics [N, 3, 3]` in pixels, with the first
pixel's centre at (0, 0), and `extrinsics [N, 4, 4]` that take column vectors from the world to the camera.
A pixel of `depths [N, H, W]` has no depth if it is 0, negative, infinite or NaN.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import _native
from ._bridge import Tensor, call, evaluate
from ._models import Model

_IDENTITY = [[float(row == column) for column in range(4)] for row in range(4)]


class Alignment(NamedTuple):
    #: `[4, 4]`: the rigid motion, for column vectors.
    matrix: Tensor
    #: The root of the mean squared distance between the pairs that count.
    rmse: Tensor
    #: The share of the points whose pairs count.
    inlier_share: Tensor
    converged: bool


def _counted(name: str, count: int) -> int:
    if count < 0:
        raise ValueError(f"{name}: expected at least 0, got {count}")
    return count


def voxel_downsample(
    points: Tensor, voxel_size: float, features: Tensor | None = None
) -> tuple[Tensor, Tensor | None, Tensor]:
    """The mean point and the mean of `features [P, C]` in each voxel, and each old point's new index."""
    inputs = {"points": points, "features": points if features is None else features}
    means, mean_features, point_map = call(_native.voxel_downsample, inputs, voxel_size)
    return means, None if features is None else mean_features, point_map


def statistical_inliers(points: Tensor, neighbors: int = 20, std_ratio: float = 2.0) -> Tensor:
    """The indices of the points that Open3D's `remove_statistical_outlier` would keep, and of duplicates."""
    options = _counted("neighbors", neighbors), std_ratio
    return evaluate(_native.statistical_inliers, {"points": points}, *options)[0]


def radius_inliers(points: Tensor, neighbors: int, radius: float) -> Tensor:
    """The indices of the points that have at least `neighbors` others nearer than `radius`."""
    return evaluate(_native.radius_inliers, {"points": points}, _counted("neighbors", neighbors), radius)[0]


def oriented_normals(
    points: Tensor, neighbors: int = 30, *, viewpoint: Sequence[float] | None = None
) -> Tensor:
    """Unit normals `[P, 3]` that agree along the surface and point outward, or else toward `viewpoint`."""
    place = None if viewpoint is None else [float(value) for value in viewpoint]
    return call(_native.oriented_normals, {"points": points}, _counted("neighbors", neighbors), place)[0]


def icp(
    x: Tensor,
    y: Tensor,
    *,
    y_normals: Tensor | None = None,
    init: Tensor | None = None,
    max_distance: float = math.inf,
    max_iterations: int = 100,
) -> Alignment:
    """Aligns `x` to `y` rigidly, from the `[4, 4]` guess `init`. With `y_normals`, it is point to plane.

    Pairs that are farther apart than `max_distance` do not count.
    """
    inputs = {
        "x": x,
        "y": y,
        "y_normals": [] if y_normals is None else y_normals,
        "init": _IDENTITY if init is None else init,
    }
    return Alignment(*call(_native.icp, inputs, max_distance, _counted("max_iterations", max_iterations)))


def points_from_depths(depths: Tensor, intrinsics: Tensor, extrinsics: Tensor) -> Tensor:
    """`[P, 3]`: the world point of each pixel that has a depth, image by image and row by row."""
    inputs = {"depths": depths, "intrinsics": intrinsics, "extrinsics": extrinsics}
    return call(_native.points_of_depths, inputs)[0]


def marching_cubes(
    volume: Tensor, level: float = 0.0, *, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The vertices and faces at which `volume [D, H, W]` crosses `level`, as x, y and z in units of cells.

    Cells with a corner at which `mask` is false are left out. Normals point to the greater values.
    """
    if len(getattr(volume, "shape", ())) != 3:
        raise ValueError("volume: expected an array of shape [D, H, W]")
    # This makes a mask that is true everywhere, of whichever kind the volume is.
    observed = (volume != 0) | True if mask is None else mask
    verts, faces = call(_native.surface_of_grid, {"volume": volume[None], "mask": observed[None]}, level)
    return verts, faces


class Tsdf:
    """A dense grid between the corners `bounds [2, 3]`, into which depth images are fused.

    It lives on the device of `bounds`. `truncation` is a distance, and 2.5 voxels by default.
    """

    def __init__(self, bounds: Tensor, voxel_size: float, *, truncation: float | None = None) -> None:
        self._bounds = bounds
        self._grid = evaluate(_native.tsdf, {"bounds": bounds}, voxel_size, truncation)[0]

    def integrate(
        self, depths: Tensor, intrinsics: Tensor, extrinsics: Tensor, images: Tensor | None = None
    ) -> None:
        """Adds depth images, and the colours of `images [N, H, W, 3]` if they are given."""
        inputs = {
            "bounds": self._bounds,
            "depths": depths,
            "intrinsics": intrinsics,
            "extrinsics": extrinsics,
        }
        evaluate(self._grid.integrate, inputs if images is None else {**inputs, "images": images})

    def mesh(self) -> Model:
        """The surface, which has holes where the images saw nothing."""
        return Model(*evaluate(self._grid.mesh, {"bounds": self._bounds}))
