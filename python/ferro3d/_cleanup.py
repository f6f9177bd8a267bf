"""Cleaning up and simplifying meshes. Their colours, UVs and maps follow."""

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._bridge import Tensor, call, evaluate, is_torch
from ._models import Model, from_fields, to_geometry


class Edited(NamedTuple):
    """A model after a clean-up. If its vertices were a tensor, all arrays are tensors on that device."""

    #: The new model. Its vertices and colours have gradients to the old ones.
    model: Model
    #: For each old vertex, the new one that it became, or -1.
    vertex_map: Tensor
    #: For each old face, the new one that it became, or -1.
    face_map: Tensor
    #: For each new vertex, the old one that it is. Index values of your own by these.
    vertex_sources: Tensor
    #: For each new face, the old one that it was.
    face_sources: Tensor


class MeshReport(NamedTuple):
    """The connectivity of a mesh. Edges are `[E, 2]` indices of vertices."""

    components: int
    #: The edges that have one face.
    boundary_edges: Tensor
    #: The edges that have more than two faces.
    non_manifold_edges: Tensor
    #: The edges whose two faces are wound against each other.
    miswound_edges: Tensor
    #: The faces that have no area.
    degenerate_faces: Tensor
    unused_verts: Tensor
    #: Whether each edge has exactly two faces.
    is_watertight: bool


def _edit(op: Callable[..., Any], model: Model, *options: object) -> Edited:
    from ._numpy import export

    fields, warnings, maps = op(to_geometry(model), *options)
    edited = Edited(from_fields(fields, [*model.warnings, *warnings]), *map(export, maps))
    return _as_tensors(edited, model) if is_torch(model.verts) else edited


def _as_tensors(edited: Edited, old: Model) -> Edited:
    def convert(array: Any) -> Tensor:
        return None if array is None else sys.modules["torch"].as_tensor(array, device=old.verts.device)

    maps = Edited(edited.model, *map(convert, edited[1:]))
    names = ["faces", "colors", "normals", "verts_uvs", "faces_uvs", "face_maps"]
    fields = {name: convert(getattr(edited.model, name)) for name in names}
    # Decimation moves the vertices a little, which counts as a constant.
    sources = old.verts[maps.vertex_sources]
    fields["verts"] = sources + (convert(edited.model.verts) - sources.detach().float()).to(sources.dtype)
    if old.colors is not None and is_torch(old.colors):
        fields["colors"] = old.colors[maps.vertex_sources.to(old.colors.device)]
    return maps._replace(model=dataclasses.replace(edited.model, maps=old.maps, **fields))


def weld(model: Model, tolerance: float | None = None, *, color_seams: bool = False) -> Edited:
    """Merges vertices that are at most `tolerance` apart, as the faces of STL and glTF files need.

    Without a tolerance, it merges those that are equal but for rounding noise in place of zeros.
    Merged vertices take the first one's colour, unless `color_seams` keeps those that differ apart.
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


def decimate(model: Model, faces: int, *, max_error: float = math.inf, fixed_boundary: bool = True) -> Edited:
    """Reduces a mesh to at most this many faces, by quadric error. Its topology and its UV seams stay.

    It stops early before the error, which is a distance, would pass `max_error`.
    """
    if faces < 0:
        raise ValueError(f"faces: expected at least 0, got {faces}")
    return _edit(_native.decimate, model, faces, max_error, fixed_boundary)


def connected_components(verts: Tensor, faces: Tensor) -> Tensor:
    """`[F]`: each face's component, from 0. Faces are connected by the edges that they share."""
    return evaluate(_native.connected_components, {"verts": verts, "faces": faces})[0]


def report(verts: Tensor, faces: Tensor) -> MeshReport:
    """The boundaries and the faults of a mesh. Weld it first if its faces share no vertices."""
    return MeshReport(*evaluate(_native.report, {"verts": verts, "faces": faces}))


def fit_unit_ball(points: Tensor) -> tuple[Tensor, Tensor]:
    """Centres the box around `points [P, 3]`, and scales the farthest to distance 1.

    It also returns the `[4, 4]` matrix that does so, for row vectors as in PyTorch3D's `Transform3d`.
    """
    fitted, matrix = call(_native.fit_unit, {"points": points}, True)
    return fitted, matrix


def fit_unit_cube(points: Tensor) -> tuple[Tensor, Tensor]:
    """As `fit_unit_ball`, so that the box's longest side runs from -0.5 to 0.5."""
    fitted, matrix = call(_native.fit_unit, {"points": points}, False)
    return fitted, matrix
