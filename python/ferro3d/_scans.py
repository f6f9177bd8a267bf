"""Filtering and aligning point clouds, and fusing depth images, for torch tensors and NumPy arrays."""

import dataclasses
import math
from collections.abc import Sequence

from . import _native
from ._bridge import Tensor, call, evaluate
from ._checks import at_least, point
from ._models import Model

_IDENTITY = [[float(row == column) for column in range(4)] for row in range(4)]


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """The result of `icp`."""

    #: `[4, 4]`: the rigid motion, for column vectors.
    matrix: Tensor
    #: `[P, 3]`: the points of `x` after that motion.
    points: Tensor
    #: The root of the mean squared distance between the pairs that count.
    rmse: Tensor
    #: The share of the points whose pairs count.
    inlier_share: Tensor
    #: Whether the error settled within the allowed iterations.
    converged: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Downsampled:
    """The result of `voxel_downsample`."""

    #: `[Q, 3]`: the mean point of each voxel that has any.
    points: Tensor
    #: `[Q, C]`: the mean features of each of those voxels, if features were given.
    features: Tensor | None
    #: `[P]`: for each old point, the new one that it went into.
    point_map: Tensor


def voxel_downsample(points: Tensor, voxel_size: float, features: Tensor | None = None) -> Downsampled:
    """Averages `points [P, 3]`, and any `features [P, C]`, in each voxel of a grid through the origin.

    It raises `ValueError` if `voxel_size` is not above 0, or if a point is not finite.
    """
    inputs = {"points": points, "features": points if features is None else features}
    means, mean_features, point_map = call(_native.voxel_downsample, inputs, voxel_size)
    return Downsampled(means, None if features is None else mean_features, point_map)


def statistical_inliers(points: Tensor, neighbors: int = 20, std_ratio: float = 2.0) -> Tensor:
    """The indices of `points [P, 3]` that Open3D's `remove_statistical_outlier` keeps, and of duplicates.

    >>> cleaned = keep_points(scan, statistical_inliers(scan.verts)).model
    """
    options = at_least("neighbors", neighbors, 0), std_ratio
    return evaluate(_native.statistical_inliers, {"points": points}, *options)[0]


def radius_inliers(points: Tensor, neighbors: int, radius: float) -> Tensor:
    """The indices of the `points [P, 3]` that have at least `neighbors` others nearer than `radius`."""
    return evaluate(_native.radius_inliers, {"points": points}, at_least("neighbors", neighbors, 0), radius)[
        0
    ]


def oriented_normals(
    points: Tensor, neighbors: int = 30, *, viewpoint: Sequence[float] | None = None
) -> Tensor:
    """Unit normals `[P, 3]` that agree along the surface and point outward, or else toward `viewpoint`."""
    place = None if viewpoint is None else point("viewpoint", viewpoint)
    return call(_native.oriented_normals, {"points": points}, at_least("neighbors", neighbors, 0), place)[0]


def icp(
    x: Tensor,
    y: Tensor,
    *,
    y_normals: Tensor | None = None,
    init: Tensor | None = None,
    max_distance: float = math.inf,
    max_iterations: int = 100,
) -> Alignment:
    """Aligns `x [P, 3]` to `y [Q, 3]` rigidly, from the guess `init`, a `[4, 4]` matrix for column vectors.

    With `y_normals [Q, 3]`, it is point to plane. Pairs farther apart than `max_distance` do not count.

    >>> moved = icp(scan.verts, reference.verts, max_distance=0.05).points
    """
    inputs = {
        "x": x,
        "y": y,
        "y_normals": [] if y_normals is None else y_normals,
        "init": _IDENTITY if init is None else init,
    }
    return Alignment(*call(_native.icp, inputs, max_distance, at_least("max_iterations", max_iterations, 0)))


def points_from_depths(depths: Tensor, intrinsics: Tensor, extrinsics: Tensor) -> Tensor:
    """`[P, 3]`: the world point of each pixel that has a depth, image by image and row by row.

    A pixel of `depths [N, H, W]` has no depth if it is 0, negative, infinite or NaN. Cameras are OpenCV's, as
    in Open3D: `intrinsics [N, 3, 3]` in pixels, with the first pixel's centre at (0, 0), and
    `extrinsics [N, 4, 4]` that take column vectors from the world to the camera.
    """
    inputs = {"depths": depths, "intrinsics": intrinsics, "extrinsics": extrinsics}
    return call(_native.points_of_depths, inputs)[0]


def marching_cubes(
    volume: Tensor, isolevel: float = 0.0, *, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The vertices `[V, 3]` and the faces `[F, 3]` at which `volume [D, H, W]` crosses `isolevel`.

    Vertices are x, y and z in units of cells. Cells with a corner at which `mask [D, H, W]` is false are left
    out. Normals point to the greater values.
    """
    if len(getattr(volume, "shape", ())) != 3:
        raise ValueError("volume: expected an array of shape [D, H, W]")
    # This makes a mask that is true everywhere, of whichever kind the volume is.
    observed = (volume != 0) | True if mask is None else mask
    verts, faces = call(_native.surface_of_grid, {"volume": volume[None], "mask": observed[None]}, isolevel)
    return verts, faces


class Tsdf:
    """A dense grid between the corners `bounds [2, 3]`, into which depth images are fused.

    It lives on the device of `bounds`. `truncation` is a distance, and 2.5 voxels by default.

    >>> tsdf = Tsdf([[-1.0] * 3, [1.0] * 3], voxel_size=0.01)
    >>> tsdf.integrate(depths, intrinsics, extrinsics)
    >>> lost = save("fused.ply", tsdf.mesh())
    """

    def __init__(self, bounds: Tensor, voxel_size: float, *, truncation: float | None = None) -> None:
        self._bounds = bounds
        self._grid = evaluate(_native.tsdf, {"bounds": bounds}, voxel_size, truncation)[0]

    def integrate(
        self, depths: Tensor, intrinsics: Tensor, extrinsics: Tensor, images: Tensor | None = None
    ) -> None:
        """Adds `depths [N, H, W]`, and the colours of `images [N, H, W, 3]` if they are given.

        Depths and cameras are as in `points_from_depths`: OpenCV's `intrinsics [N, 3, 3]` in pixels, and
        `extrinsics [N, 4, 4]` that take column vectors from the world to the camera.
        """
        inputs = {
            "bounds": self._bounds,
            "depths": depths,
            "intrinsics": intrinsics,
            "extrinsics": extrinsics,
        }
        evaluate(self._grid.integrate, inputs if images is None else {**inputs, "images": images})

    def mesh(self) -> Model:
        """The surface, which has holes where the images saw nothing."""
        verts, faces, colors = evaluate(self._grid.mesh, {"bounds": self._bounds})
        return Model(verts, faces, colors=colors)
