"""Meshes, point clouds and splats as plain arrays, and their conversion to and from the compiled module's."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._bridge import Tensor
from ._checks import point

# The fields of a model that hold one array or None.
ARRAYS = ("verts", "faces", "colors", "normals", "verts_uvs", "faces_uvs", "face_maps")
# The arrays of splats, in the order in which the compiled module takes and gives them.
_SPLAT_ARRAYS = ("means", "quats", "scales", "opacities", "colors")


@dataclasses.dataclass(eq=False)
class Model:
    """A mesh, or a point cloud if it has no faces. `load` gives NumPy arrays, and tensors serve too.

    >>> triangle = Model([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]], face_properties={"label": [7]})
    """

    #: `[V, 3]` positions, measured from `origin`.
    verts: Tensor
    #: `[F, 3]` indices of vertices.
    faces: Tensor | None = None
    _: dataclasses.KW_ONLY
    #: `[V, 3]` sRGB values from 0 to 1.
    colors: Tensor | None = None
    #: `[V, 3]`.
    normals: Tensor | None = None
    #: `[U, 2]` texture coordinates, with (0, 0) at the bottom left corner of a map.
    verts_uvs: Tensor | None = None
    #: `[F, 3]` indices of texture coordinates.
    faces_uvs: Tensor | None = None
    #: `[H, W, 3]` texture images, which repeat. A plain colour is an image of one pixel.
    maps: Sequence[Tensor] = ()
    #: `[F]`: the map of each face. Without it, all have the first.
    face_maps: Tensor | None = None
    #: Other `[V]` values by name, such as labels or intensities. Results hold them as NumPy's `float64`.
    vertex_properties: dict[str, Tensor] = dataclasses.field(default_factory=dict)
    #: Other `[F]` values by name.
    face_properties: dict[str, Tensor] = dataclasses.field(default_factory=dict)
    #: The point of the file from which `verts` are measured. Saving adds it back.
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    #: Whether the vertex properties are Gaussian splats that were trained in the antialiased mode.
    antialiased: bool = False
    #: What went wrong in loading, and what was left out.
    warnings: Sequence[str] = ()


@dataclasses.dataclass(eq=False, kw_only=True)
class Gaussians:
    """A scene of Gaussian splats, in the units of `rasterization`, as NumPy arrays or tensors."""

    #: `[N, 3]` centres.
    means: Tensor
    #: `[N, 4]` rotations as (w, x, y, z), of any length.
    quats: Tensor
    #: `[N, 3]` standard deviations, and not their logarithms.
    scales: Tensor
    #: `[N]` values from 0 to 1, and not their logits.
    opacities: Tensor
    #: `[N, 3]` colours, or `[N, K, 3]` coefficients of spherical harmonics, where `K` is 1, 4, 9 or 16.
    colors: Tensor
    #: Whether they were trained with `rasterize_mode="antialiased"`.
    antialiased: bool = False


def mesh_inputs(verts: Tensor | Model, faces: Tensor | None) -> dict[str, Tensor]:
    """The vertices and the faces of a mesh that is given either as those or as a model."""
    if not isinstance(verts, Model):
        if faces is None:
            raise TypeError("faces: are needed unless the first argument is a ferro3d.Model")
        return {"verts": verts, "faces": faces}
    if faces is not None:
        raise TypeError("faces: cannot go with a ferro3d.Model, which has its own")
    if verts.faces is None:
        raise ValueError("model: has no faces; it is a point cloud")
    return {"verts": verts.verts, "faces": verts.faces}


def to_geometry(model: Model, name: str = "model") -> _native.Geometry:
    from ._numpy import borrow

    if not isinstance(model, Model):
        raise TypeError(f"{name}: expected a ferro3d.Model, got {type(model).__name__}")
    fields = {field.name: getattr(model, field.name) for field in dataclasses.fields(Model)}
    fields |= {key: borrow(key, fields[key]) for key in ARRAYS if fields[key] is not None}
    fields["maps"] = [borrow("maps", image) for image in model.maps]
    fields["vertex_properties"] = _to_columns("vertex_properties", model.vertex_properties, model.verts)
    fields["face_properties"] = _to_columns("face_properties", model.face_properties, model.faces)
    fields["origin"] = point("origin", model.origin)
    return _native.Geometry(fields)


def _to_columns(name: str, properties: Mapping[str, Tensor], rows: Tensor | None) -> list[tuple[str, bytes]]:
    """Each property's name and the bytes of its doubles, of which it must have one for each of `rows`."""
    from ._numpy import real_array

    columns = []
    for key, values in properties.items():
        array = real_array(f"{name}[{key!r}]", values)
        count = 0 if rows is None else len(rows)
        if array.shape != (count,):
            raise ValueError(f"{name}[{key!r}]: expected shape [{count}], got {list(array.shape)}")
        columns.append((key, array.astype("float64", copy=False).tobytes()))
    return columns


def from_fields(fields: dict[str, Any]) -> Model:
    import numpy as np

    from ._numpy import export

    fields |= {key: export(fields[key]) for key in ARRAYS}
    fields["maps"] = [export(image) for image in fields["maps"]]
    for key in ("vertex_properties", "face_properties"):
        # An array over bytes is read-only until it is copied.
        fields[key] = {name: np.frombuffer(values, np.float64).copy() for name, values in fields[key]}
    return Model(**fields)


def to_splats(gaussians: Gaussians) -> _native.Gaussians:
    from ._numpy import borrow

    arrays = [borrow(name, getattr(gaussians, name)) for name in _SPLAT_ARRAYS]
    return _native.Gaussians(arrays, gaussians.antialiased)


def from_splats(arrays: Sequence[_native.Array], antialiased: bool) -> Gaussians:
    from ._numpy import export

    return Gaussians(**dict(zip(_SPLAT_ARRAYS, map(export, arrays), strict=True)), antialiased=antialiased)
