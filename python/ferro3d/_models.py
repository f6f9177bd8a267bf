"""Loading, saving and drawing meshes and point clouds."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from . import _native
from ._bridge import Tensor
from ._functions import image_size

Path = str | os.PathLike[str]


@dataclasses.dataclass
class Model:
    """A mesh, or a point cloud if it has no faces. `load` gives NumPy arrays, and tensors serve too."""

    #: `[V, 3]` positions.
    verts: Tensor
    #: `[F, 3]` indices of vertices.
    faces: Tensor | None = None
    #: `[V, 3]` sRGB values from 0 to 1.
    colors: Tensor | None = None
    #: `[V, 3]`.
    normals: Tensor | None = None
    #: `[U, 2]` texture coordinates, with (0, 0) at the bottom left corner of a map.
    verts_uvs: Tensor | None = None
    #: `[F, 3]` indices of texture coordinates.
    faces_uvs: Tensor | None = None
    #: `[H, W, 3]` texture images. A plain colour is an image of one pixel.
    maps: Sequence[Tensor] = ()
    #: `[F]`: the map of each face. Without it, all have the first.
    face_maps: Tensor | None = None
    #: What went wrong in loading, and what was left out.
    warnings: Sequence[str] = ()


def to_geometry(model: Model) -> _native.Geometry:
    from ._numpy import borrow

    if not isinstance(model, Model):
        raise TypeError(f"model: expected a ferro3d.Model, got {type(model).__name__}")
    singles = {name: value for name, value in vars(model).items() if name not in ("maps", "warnings")}
    arrays = {name: None if value is None else borrow(name, value) for name, value in singles.items()}
    return _native.Geometry({**arrays, "maps": [borrow("maps", image) for image in model.maps]})


def from_fields(arrays: dict[str, Any], warnings: Sequence[str]) -> Model:
    from ._numpy import export

    maps = [export(image) for image in arrays.pop("maps")]
    return Model(**{name: export(array) for name, array in arrays.items()}, maps=maps, warnings=warnings)


def load(path: Path, *, weld: bool = False) -> Model:
    """Reads a mesh or a cloud in any format that ferro3d knows.

    With `weld`, a mesh's vertices are merged if they are in one place.
    """
    return from_fields(*_native.load(path, weld))


def save(path: Path, model: Model) -> list[str]:
    """Writes a model in the format that the extension names, and lists whatever that could not hold."""
    return to_geometry(model).save(path)


def picture(
    model: Model | Path,
    size: int | Sequence[int] = 512,
    *,
    elev: float = 15.0,
    azim: float = 30.0,
    shader: str = "phong",
    device: str | None = None,
) -> Tensor:
    """A NumPy array `[H, W, 4]` of RGBA from 0 to 1, which shows a model or a file as `ferro3d render` does.

    `shader` is phong, gouraud, flat, unlit, silhouette, depth or normals. `device` is a name such as "cpu",
    "cuda:0" or "wgpu:0", and the default is the fastest.
    """
    from ._numpy import export

    geometry = _native.Geometry.load(model) if isinstance(model, (str, os.PathLike)) else to_geometry(model)
    pixels = export(geometry.picture(image_size(size), (elev, azim), shader, _native.Device(device)))
    return pixels.reshape(pixels.shape[-3:])
