"""Closest points, rays, inside tests and signed distances of a mesh, for torch tensors and NumPy arrays."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import Any

from . import _native
from ._bridge import Op, Tensor, call, evaluate, is_torch
from ._checks import at_least
from ._models import Model, mesh_inputs


@dataclasses.dataclass(frozen=True, eq=False)
class ClosestPoints:
    """The result of `MeshIndex.closest_points`, with the leading axes of the queries."""

    #: `[...]`: the squared distances.
    dists: Tensor
    #: `[...]`: the index of each closest face.
    idx: Tensor
    #: `[..., 3]`: the closest points.
    points: Tensor
    #: `[..., 3]`: each of those points' weight for each corner of its face.
    bary_coords: Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class RayHits:
    """The result of `MeshIndex.cast_rays`, with the leading axes of the rays."""

    #: `[...]`: the `t` at which `origin + t * direction` is on the mesh, or -1 for a miss.
    distances: Tensor
    #: `[...]`: the index of each face that is hit, or -1.
    idx: Tensor
    #: `[..., 3]`: the points that are hit, or zeros.
    points: Tensor
    #: `[..., 3]`: each of those points' weight for each corner of its face, or zeros.
    bary_coords: Tensor


class MeshIndex:
    """A model, or `verts [V, 3]` and `faces [F, 3]`, that is sorted into trees once, for many queries.

    Queries are `[..., 3]`, and results have their leading axes. Distances and hits have gradients to the
    queries and to `verts`. The index keeps the vertices as they were, so make a new one after they move.
    Queries of a model are measured from its origin. A point that is not finite raises `ValueError`.

    Winding numbers sum a cluster of faces as one if its radius is less than `opening_angle` times its
    distance. With 0 they are exact. Inside tests use five thirds of the angle.

    >>> index = MeshIndex(load("part.stl"))
    >>> gaps = index.signed_distances(load("scan.ply").verts)
    """

    def __init__(
        self, verts: Tensor | Model, faces: Tensor | None = None, *, opening_angle: float = 0.3
    ) -> None:
        mesh = mesh_inputs(verts, faces)
        self._index = evaluate(_native.mesh_index, mesh, opening_angle)[0]
        self._verts = mesh["verts"].clone() if is_torch(mesh["verts"]) else []

    def closest_points(self, points: Tensor) -> ClosestPoints:
        """The closest point of the mesh to each of `points`."""
        return ClosestPoints(*self._query(self._index.closest_points, {"points": points}))

    def cast_rays(
        self, origins: Tensor, directions: Tensor, *, near: float = 0.0, far: float = math.inf
    ) -> RayHits:
        """The first face that each ray hits from `near` to `far`. The origins and directions broadcast."""
        rays = {"origins": origins, "directions": directions}
        return RayHits(*self._query(self._index.cast_rays, rays, (near, far)))

    def occluded(
        self, origins: Tensor, directions: Tensor, *, near: float = 0.0, far: float = math.inf
    ) -> Tensor:
        """Whether each ray hits any face from `near` to `far`."""
        return (
            self._test(self._index.occluded, {"origins": origins, "directions": directions}, (near, far)) > 0
        )

    def winding_numbers(self, points: Tensor) -> Tensor:
        """How many times the mesh winds around each point: 1 inside, 0 outside, and between near a hole."""
        return self._test(self._index.winding_numbers, {"points": points})

    def contains(self, points: Tensor) -> Tensor:
        """Whether each point is inside, which means that its winding number is farther than 0.5 from 0."""
        return self._test(self._index.contains, {"points": points}) > 0

    def signed_distances(self, points: Tensor) -> Tensor:
        """The distance from each point to the mesh, which is negative inside."""
        return self._query(self._index.signed_distances, {"points": points})[0]

    def _query(self, op: Op, inputs: dict[str, Tensor], *options: object) -> tuple[Any, ...]:
        # Without rows, the vertices only tell the device, and the index need not compare them with its own.
        is_tracked = getattr(self._verts, "requires_grad", False)
        needs_gradient = is_tracked and sys.modules["torch"].is_grad_enabled()
        return call(op, {"verts": self._verts if needs_gradient else self._verts[:0], **inputs}, *options)

    def _test(self, op: Op, inputs: dict[str, Tensor], *options: object) -> Tensor:
        return evaluate(op, {"verts": self._verts[:0], **inputs}, *options)[0]


def voxelize(
    verts: Tensor | Model,
    faces: Tensor | None = None,
    *,
    resolution: int,
    bounds: Sequence[Sequence[float]] | None = None,
    surface: bool = False,
) -> tuple[Tensor, Tensor]:
    """Booleans `[R, R, R]` along z, y and x for the voxels inside a mesh, and the grid's corners `[2, 3]`.

    The mesh is a model, or `verts [V, 3]` and `faces [F, 3]`. `bounds` is a low and a high corner, and by
    default the cube around the mesh. With `surface`, the voxels are those that are within half their diagonal
    of a face.

    >>> grid, (low, high) = voxelize(load("part.stl"), resolution=64)
    """
    corners = None if bounds is None else [[float(value) for value in corner] for corner in bounds]
    options = at_least("resolution", resolution, 1), corners, surface
    grid, box = evaluate(_native.voxelize, mesh_inputs(verts, faces), *options)
    return grid > 0, box


def volumetric_iou(
    verts1: Tensor, faces1: Tensor, verts2: Tensor, faces2: Tensor, *, samples: int = 100_000, seed: int = 0
) -> Tensor:
    """The volume inside both meshes over that inside either, from random points in the box around them.

    Vertices are `[V, 3]` and faces are `[F, 3]`, and the result is a scalar. `compare` gives it for models.
    """
    inputs = {"verts1": verts1, "faces1": faces1, "verts2": verts2, "faces2": faces2}
    return evaluate(
        _native.volumetric_iou, inputs, at_least("samples", samples, 1), at_least("seed", seed, 0)
    )[0]
