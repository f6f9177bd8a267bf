"""Cleaning up and simplifying models. Their colours, UVs, maps, properties and origins follow."""

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any

from . import _native
from ._bridge import Tensor, call, evaluate, is_torch
from ._checks import at_least
from ._models import ARRAYS, Model, from_fields, mesh_inputs, to_geometry


@dataclasses.dataclass(frozen=True, eq=False)
class Edited:
    """A model after a clean-up, with the maps between its old and new rows.

    If its vertices were a tensor, all arrays but the properties are tensors on that device. A clean-up of
    faces raises `ValueError` for a point cloud.
    """

    #: The new model. Its vertices and colours have gradients to the old ones.
    model: Model
    #: `[old V]`: for each old vertex, the new one that it became, or -1.
    vertex_map: Tensor
    #: `[old F]`: for each old face, the new one that it became, or -1.
    face_map: Tensor
    #: `[V]`: for each new vertex, the old one that it is. Index values of your own by these.
    vertex_sources: Tensor
    #: `[F]`: for each new face, the old one that it was.
    face_sources: Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class MeshReport:
    """The connectivity of a mesh. Edges are `[E, 2]` indices of vertices."""

    #: The number of connected components.
    components: int
    #: The edges that have one face.
    boundary_edges: Tensor
    #: The edges that have more than two faces.
    non_manifold_edges: Tensor
    #: The edges whose two faces are wound against each other.
    miswound_edges: Tensor
    #: The faces that have no area.
    degenerate_faces: Tensor
    #: The vertices that no face uses.
    unused_verts: Tensor
    #: Whether each edge has exactly two faces.
    is_watertight: bool


def _edit(op: Callable[..., Any], model: Model, *options: object) -> Edited:
    from ._numpy import export

    fields, maps = op(to_geometry(model), *options)
    edited = Edited(from_fields(fields), *map(export, maps))
    return _as_tensors(edited, model) if is_torch(model.verts) else edited


def _as_tensors(edited: Edited, old: Model) -> Edited:
    def convert(array: Any) -> Tensor:
        return None if array is None else sys.modules["torch"].as_tensor(array, device=old.verts.device)

    vertex_sources = convert(edited.vertex_sources)
    fields = {name: convert(getattr(edited.model, name)) for name in ARRAYS}
    # Decimation moves the vertices a little, which counts as a constant.
    sources = old.verts[vertex_sources]
    fields["verts"] = sources + (fields["verts"] - sources.detach().float()).to(sources.dtype)
    if old.colors is not None and is_torch(old.colors):
        fields["colors"] = old.colors[vertex_sources.to(old.colors.device)]
    return Edited(
        model=dataclasses.replace(edited.model, maps=old.maps, **fields),
        vertex_map=convert(edited.vertex_map),
        face_map=convert(edited.face_map),
        vertex_sources=vertex_sources,
        face_sources=convert(edited.face_sources),
    )


def weld(model: Model, tolerance: float | None = None, *, color_seams: bool = False) -> Edited:
    """Merges vertices that are at most `tolerance` apart, as the faces of STL and glTF files need.

    Without a tolerance, it merges those that are equal but for rounding noise in place of zeros.
    Merged vertices take the first one's colour, unless `color_seams` keeps those that differ apart.

    >>> connected = weld(load("part.stl")).model
    """
    return _edit(_native.weld, model, tolerance, color_seams, False)


def clean(model: Model, tolerance: float | None = None, *, color_seams: bool = False) -> Edited:
    """Welds, and then removes degenerate faces, repeated faces and unused vertices."""
    return _edit(_native.weld, model, tolerance, color_seams, True)


def remove_unused_verts(model: Model) -> Edited:
    """Drops the vertices that no face uses."""
    return _edit(_native.remove_faults, model, "remove_unused_verts")


def remove_degenerate_faces(model: Model) -> Edited:
    """Drops the faces that have no area."""
    return _edit(_native.remove_faults, model, "remove_degenerate_faces")


def remove_repeated_faces(model: Model) -> Edited:
    """Drops each face that has the vertices and the winding of an earlier one."""
    return _edit(_native.remove_faults, model, "remove_repeated_faces")


def keep_largest_component(model: Model) -> Edited:
    """Keeps the connected component with the most area."""
    return _edit(_native.remove_faults, model, "keep_largest_component")


def orient_faces(model: Model) -> Edited:
    """Winds neighbouring faces alike, and closed parts outward."""
    return _edit(_native.remove_faults, model, "orient_faces")


def keep_faces(model: Model, mask: Tensor) -> Edited:
    """Keeps the faces at which `mask [F]` is true, and the vertices that they use."""
    from ._numpy import borrow

    return _edit(_native.keep_faces, model, borrow("mask", mask))


def keep_points(model: Model, mask: Tensor) -> Edited:
    """Keeps the points of a cloud at which the Booleans `mask [P]` are true.

    `mask` may also be ascending indices, as `statistical_inliers` gives them. A mesh raises `ValueError`.

    >>> bright = keep_points(scan, scan.vertex_properties["intensity"] > 100).model
    """
    import numpy as np

    from ._numpy import borrow, real_array

    def keep(geometry: _native.Geometry) -> Any:
        given = real_array("mask", mask)
        if given.dtype == bool:
            return _native.keep_points(geometry, borrow("mask", given))
        marks = np.isin(np.arange(len(model.verts)), given)
        # This also refuses a mask of zeros and ones, which would otherwise keep only the first two points.
        if not np.array_equal(np.flatnonzero(marks), given):
            raise ValueError(f"mask: expected Booleans, or ascending indices below {len(marks)}")
        return _native.keep_points(geometry, borrow("mask", marks))

    return _edit(keep, model)


def decimate(
    model: Model,
    max_faces: int | None = None,
    *,
    share: float | None = None,
    max_error: float = math.inf,
    fixed_boundary: bool = True,
) -> Edited:
    """Reduces a mesh by quadric error, to `max_faces` or to a `share` of its faces from 0 to 1.

    Its topology and its UV seams stay. It stops early before the error, which is a distance, would pass
    `max_error`. It raises `TypeError` unless exactly one of `max_faces` and `share` is given.

    >>> coarse = decimate(load("statue.ply"), share=0.1).model
    """
    if (max_faces is None) == (share is None):
        raise TypeError("expected exactly one of max_faces and share")
    count = 0 if max_faces is None else at_least("max_faces", max_faces, 0)
    return _edit(_native.decimate, model, count, share, max_error, fixed_boundary)


def connected_components(verts: Tensor | Model, faces: Tensor | None = None) -> Tensor:
    """`[F]`: each face's component, from 0, in a model or in `verts [V, 3]` and `faces [F, 3]`.

    Faces are connected by the edges that they share, so weld a mesh from an STL or glTF file first.
    """
    return evaluate(_native.connected_components, mesh_inputs(verts, faces))[0]


def report(verts: Tensor | Model, faces: Tensor | None = None) -> MeshReport:
    """The boundaries and the faults of a model, or of `verts [V, 3]` and `faces [F, 3]`.

    Arrays are taken as they are. A model that has a boundary is welded first, as by `ferro3d info`, and the
    indices are then those of the welded mesh.

    >>> report(load("part.stl")).is_watertight
    True
    """
    return MeshReport(*evaluate(_native.report, mesh_inputs(verts, faces), isinstance(verts, Model)))


def fit_unit_ball(points: Tensor) -> tuple[Tensor, Tensor]:
    """Centres the box around `points [P, 3]`, and scales the farthest to distance 1.

    It returns the new points `[P, 3]`, and the `[4, 4]` matrix for column vectors that makes them.
    """
    fitted, matrix = call(_native.fit_unit, {"points": points}, True)
    return fitted, matrix


def fit_unit_cube(points: Tensor) -> tuple[Tensor, Tensor]:
    """As `fit_unit_ball`, so that the box's longest side runs from -0.5 to 0.5."""
    fitted, matrix = call(_native.fit_unit, {"points": points}, False)
    return fitted, matrix
