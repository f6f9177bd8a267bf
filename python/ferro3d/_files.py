"""Loading, saving, drawing and comparing whole models."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Literal

from . import _native
from ._bridge import Tensor
from ._checks import at_least, image_size, point
from ._models import Gaussians, Model, from_fields, from_splats, to_geometry, to_splats

Path = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """The result of `compare`, named as by `ferro3d compare --json`. Lengths are in the models' units."""

    #: The mean squared distance from the predicted shape, plus that from the true one.
    chamfer: float
    #: Half the mean distance from the predicted shape, plus half that from the true one.
    chamfer_l1: float
    #: The distance below which a point counts as near.
    threshold: float
    #: The share of the predicted points that are near the true shape.
    precision: float
    #: The share of the true points that are near the predicted shape.
    recall: float
    #: The harmonic mean of precision and recall.
    f_score: float
    #: The greatest distance from either shape.
    hausdorff: float
    #: The mean absolute cosine between the normals at both ends of each distance, if both shapes have any.
    normal_consistency: float | None
    #: The volume inside both over that inside either, if both are meshes and either encloses any.
    volumetric_iou: float | None
    #: `[4, 4]`: the motion that `align` found, for column vectors to which the origins have been added.
    alignment: Tensor | None


def load(path: Path, *, weld: bool = False, origin: Literal["auto"] | Sequence[float] | None = None) -> Model:
    """Reads a mesh or a cloud in any format that ferro3d knows, as NumPy arrays.

    With `weld`, a mesh's vertices are merged if they are in one place. `origin` is a point that is subtracted
    from the positions before they are rounded to `float32`, as a survey in map coordinates needs. With
    "auto", one is picked if the model would otherwise lose precision.

    It raises `OSError` if the file cannot be read, and `ValueError` if it is damaged or of no known format.
    Lesser faults are listed in the model's `warnings`.

    >>> survey = load("survey.las", origin="auto")
    >>> positions = survey.verts.astype("float64") + survey.origin
    """
    if isinstance(origin, str) and origin == "auto":
        return from_fields(_native.load(path, weld, None))
    return from_fields(_native.load(path, weld, point("origin", (0, 0, 0) if origin is None else origin)))


def load_gaussians(path: Path) -> Gaussians:
    """Reads the splats of a PLY, compressed PLY, `.splat` or SPZ file, as NumPy arrays.

    Their colours are always `[N, K, 3]` coefficients, and their axes stay as the file has them. It raises as
    `load` does, and `ValueError` if the file holds no splats.
    """
    return from_splats(*_native.load_gaussians(path))


def save(path: Path, model: Model | Gaussians) -> list[str]:
    """Writes a model or splats in the format that the extension names, and lists what that could not hold.

    It raises `OSError` if the file cannot be written. It raises `ValueError` if the extension names no format
    that can be written, or if the model is empty, is not finite or has arrays that do not fit each other.

    >>> save("knot.xyz", load("knot.stl"))
    ['not saved: faces']
    """
    return (to_splats(model) if isinstance(model, Gaussians) else to_geometry(model)).save(path)


def picture(
    model: Model | Gaussians | Path,
    size: int | Sequence[int] = 512,
    *,
    elev: float = 15.0,
    azim: float = 30.0,
    up: str = "y",
    shader: str = "phong",
    device: str | None = None,
) -> Tensor:
    """A NumPy array `[H, W, 4]` of RGBA from 0 to 1 that shows a model or a file as `ferro3d render` does.

    `size` is a side, or `(height, width)`. The angles are in degrees. `up` is the model's axis that points
    up: "y", "z" as in most scans, or "-y" as in most PLY files of splats. `shader` is phong, gouraud, flat,
    unlit, silhouette, depth or normals. `device` is a name such as "cpu", "cuda:0" or "wgpu:0", and the
    default is the fastest. For a path, it raises as `load` does.

    >>> picture("scan.ply", (480, 640), up="z").shape
    (480, 640, 4)
    """
    from ._numpy import export

    view = _native.View(image_size(size), (elev, azim), up, shader)
    subject = to_splats(model) if isinstance(model, Gaussians) else _opened("model", model)
    return export(subject.picture(view, _native.Device(device)))[0]


def compare(
    predicted: Model | Path,
    truth: Model | Path,
    *,
    samples: int = 100_000,
    threshold: float | None = None,
    align: bool = False,
    align_within: float | None = None,
    seed: int = 0,
) -> Scores:
    """Scores a mesh or a cloud against a true one on the CPU, as `ferro3d compare` does.

    `samples` points are drawn from each mesh, and a cloud is taken whole. Each point's distance is the exact
    one to the other shape, and the two may have different origins. `threshold` is by default 1% of the
    diagonal of the box around `truth`. `align` first moves `predicted` onto `truth` by ICP, for which they
    must be turned alike to within some tens of degrees, and all of the predicted surface must be part of the
    true one. `align_within` aligns shapes that overlap only in part, and already lie within about that
    distance of each other.

    It raises `ValueError` if a model has no points or a mesh has no area, and for a path as `load` does.

    >>> f_score = compare("scan.ply", "part.stl", threshold=0.5, align=True).f_score
    """
    import numpy as np

    options = at_least("samples", samples, 1), threshold, align, align_within, at_least("seed", seed, 0)
    scores = _native.compare(_opened("predicted", predicted), _opened("truth", truth), *options)
    if scores["alignment"] is not None:
        scores["alignment"] = np.array(scores["alignment"])
    return Scores(**scores)


def _opened(name: str, model: Model | Path) -> _native.Geometry:
    return _native.Geometry.load(model) if isinstance(model, (str, os.PathLike)) else to_geometry(model, name)
