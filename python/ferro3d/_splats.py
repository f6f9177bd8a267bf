"""Gaussian splatting for torch tensors, with the arguments and the results of gsplat's `rasterization`."""

import math
import sys
from typing import Any, NamedTuple

from . import _native
from ._bridge import Tensor, is_torch

_MAX_DEGREE = 3
_RENDER_MODES = ("RGB", "D", "ED", "RGB+D", "RGB+ED")
# gsplat's options that are served only with their default value, which is false or None.
_UNSUPPORTED = (
    "with_ut",
    "with_eval3d",
    "radial_coeffs",
    "tangential_coeffs",
    "thin_prism_coeffs",
    "ftheta_coeffs",
    "viewmats_rs",
)


class _Projection(NamedTuple):
    width: int
    height: int
    near_plane: float
    far_plane: float
    radius_clip: float
    eps2d: float
    is_antialiased: bool
    is_orthographic: bool


def rasterization(
    means: Tensor,
    quats: Tensor,
    scales: Tensor,
    opacities: Tensor,
    colors: Tensor,
    viewmats: Tensor,
    Ks: Tensor,
    width: int,
    height: int,
    near_plane: float = 0.01,
    far_plane: float = 1e10,
    radius_clip: float = 0.0,
    eps2d: float = 0.3,
    sh_degree: int | None = None,
    packed: bool = True,
    tile_size: int = 16,
    backgrounds: Tensor | None = None,
    render_mode: str = "RGB",
    sparse_grad: bool = False,
    absgrad: bool = False,
    rasterize_mode: str = "classic",
    channel_chunk: int = 32,
    distributed: bool = False,
    camera_model: str = "pinhole",
    segmented: bool = False,
    covars: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, Tensor, dict[str, Any]]:
    """Draws `N` splats from `C` cameras, as `gsplat.rasterization` of version 1.5.3 does, on any device.

    The first seven arguments are tensors, which may share leading axes `...`:

    - `means [..., N, 3]` are the centres.
    - `quats [..., N, 4]` are the rotations as (w, x, y, z), of any length.
    - `scales [..., N, 3]` are standard deviations, so apply `exp` to logarithms first.
    - `opacities [..., N]` run from 0 to 1, so apply `sigmoid` to logits first.
    - `colors` are `[..., N, channels]`, or with `sh_degree` they are coefficients `[..., N, K, 3]`. An axis
      `C` before `N` gives each camera its own.
    - `viewmats [..., C, 4, 4]` take column vectors from the world to OpenCV's cameras.
    - `Ks [..., C, 3, 3]` are the intrinsics in pixels.

    It returns the colours `[..., C, height, width, channels]`, the alphas `[..., C, height, width, 1]`, and
    the `meta` that gsplat's strategies read. Gradients reach every tensor, `Ks` too. `absgrad` takes
    absolute values over 4 channels at a time, so with more channels it is larger than gsplat's.

    `tile_size`, `channel_chunk` and `segmented` only tune gsplat's kernels, and change nothing here. Sparse
    gradients, several ranks, covariances, fisheye and distorted lenses, rolling shutters and harmonics
    above degree 3 raise `NotImplementedError`.
    """
    _refuse_unsupported(others, sparse_grad=sparse_grad, distributed=distributed, covars=covars)
    _check_choices(render_mode, rasterize_mode, camera_model, sh_degree)
    _check_shapes(means, quats, scales, opacities, colors, viewmats, Ks, has_harmonics=sh_degree is not None)
    torch = sys.modules["torch"]
    *batch, count, _ = means.shape
    scenes, cameras = math.prod(batch), viewmats.shape[-3]

    def by_scene(tensor: Tensor) -> Tensor:
        return tensor.reshape(scenes, *tensor.shape[len(batch) :])

    if camera_model == "pinhole":
        # gsplat allows a near plane of 0, at which projection would divide by zero.
        near_plane = max(near_plane, 1e-6)
    modes = rasterize_mode == "antialiased", camera_model == "ortho"
    projection = _Projection(int(width), int(height), near_plane, far_plane, radius_clip, eps2d, *modes)
    parts = zip(*map(by_scene, (means, quats, scales, opacities, viewmats, Ks)), strict=True)
    projected = [_project(*scene, projection) for scene in parts]
    rows = {name: torch.cat([scene[name] for scene in projected]) for name in projected[0]}
    if render_mode.startswith("RGB"):
        parts = zip(*map(by_scene, (means, colors, viewmats)), strict=True)
        rows["colors"] = torch.cat([seen for scene in parts for seen in _colors(*scene, sh_degree=sh_degree)])

    meta: dict[str, Any] = dict.fromkeys(("batch_ids", "camera_ids", "gaussian_ids"))
    counts = [count] * (scenes * cameras)
    if packed:
        is_seen = (rows["radii"] > 0).all(-1).view(scenes, cameras, count)
        meta = dict(zip(meta, is_seen.nonzero(as_tuple=True), strict=True))
        counts = is_seen.sum(-1).flatten().tolist()
        rows = {name: values[is_seen.flatten()] for name, values in rows.items()}
    leading = (sum(counts),) if packed else (*batch, cameras, count)
    channels = [rows.pop("colors")] if "colors" in rows else []
    meta |= {name: values.view(*leading, *values.shape[1:]) for name, values in rows.items()}
    meta |= {
        "width": width,
        "height": height,
        "tile_size": tile_size,
        "n_batches": scenes,
        "n_cameras": cameras,
    }

    if render_mode != "RGB":
        channels.append(meta["depths"].reshape(-1, 1))
    images, alphas = _composite(meta, torch.cat(channels, 1), counts, absgrad)
    images = images.view(*batch, cameras, *images.shape[1:])
    alphas = alphas.view(*images.shape[:-1], 1)
    return _finish(images, alphas, backgrounds, render_mode), alphas, meta


def _call(op: Any, inputs: dict[str, Tensor | None], *options: object) -> tuple[Any, ...]:
    from . import _torch

    return _torch.call(op, inputs, *options)


def _refuse_unsupported(others: dict[str, Any], **named: Any) -> None:
    # gsplat's enum of shutters is known by its name, so that gsplat need not be installed.
    if getattr(others.pop("rolling_shutter", None), "name", "GLOBAL") != "GLOBAL":
        raise NotImplementedError("rolling_shutter: only a global shutter is supported")
    for name in others.keys() - _UNSUPPORTED:
        raise TypeError(f"rasterization() got an unexpected keyword argument {name!r}")
    for name, value in (named | others).items():
        if value is not None and value is not False:
            raise NotImplementedError(f"{name}: is not supported")


def _check_choices(render_mode: str, rasterize_mode: str, camera_model: str, sh_degree: int | None) -> None:
    if render_mode not in _RENDER_MODES:
        raise ValueError(f"render_mode: expected one of {_RENDER_MODES}, got {render_mode!r}")
    if rasterize_mode not in ("classic", "antialiased"):
        raise ValueError(f"rasterize_mode: expected 'classic' or 'antialiased', got {rasterize_mode!r}")
    if camera_model not in ("pinhole", "ortho"):
        raise NotImplementedError(
            f"camera_model: only 'pinhole' and 'ortho' are supported, got {camera_model!r}"
        )
    if sh_degree is not None and not 0 <= sh_degree <= _MAX_DEGREE:
        raise NotImplementedError(f"sh_degree: only 0 to {_MAX_DEGREE} are supported, got {sh_degree}")


def _check_shapes(*tensors: Tensor, has_harmonics: bool) -> None:
    names = ("means", "quats", "scales", "opacities", "colors", "viewmats", "Ks")
    for name, tensor in zip(names, tensors, strict=True):
        if not is_torch(tensor):
            raise TypeError(f"{name}: expected a tensor, got {type(tensor).__name__}")
    means, _, _, _, colors, viewmats, _ = tensors
    if means.dim() < 2 or viewmats.dim() < 3 or 0 in viewmats.shape:
        raise ValueError(
            "expected means of shape [..., N, 3], and at least one camera in viewmats [..., C, 4, 4]"
        )

    *batch, count, _ = means.shape
    cameras = viewmats.shape[-3]
    color = (*colors.shape[-2:-1], 3) if has_harmonics else colors.shape[-1:]
    is_per_camera = colors.dim() == len(batch) + 2 + len(color)
    rows = [(count, 3), (count, 4), (count, 3), (count,), (*[cameras] * is_per_camera, count, *color)]
    for name, tensor, row in zip(names, tensors, [*rows, (cameras, 4, 4), (cameras, 3, 3)], strict=True):
        if tensor.shape != (*batch, *row):
            raise ValueError(f"{name}: expected shape {[*batch, *row]}, got {list(tensor.shape)}")


def _project(*scene: Any) -> dict[str, Tensor]:
    """The rows of each splat in each image of one scene, by their names in `meta`."""
    means, quats, scales, opacities, viewmats, intrinsics, projection = scene
    # The library's points are row vectors, and its x and y are opposite to OpenCV's.
    half_turn = viewmats.new_tensor([-1.0, -1.0, 1.0])
    inputs = {"means": means, "quats": quats, "scales": scales, "opacities": opacities}
    inputs["rotation"] = viewmats[:, :3, :3].transpose(1, 2) * half_turn
    inputs["translation"] = viewmats[:, :3, 3] * half_turn
    inputs["focal_length"] = intrinsics.diagonal(dim1=1, dim2=2)[:, :2]
    inputs["principal_point"] = intrinsics[:, :2, 2]
    results = _call(_native.project_gaussians, inputs, projection)
    rows = dict(zip(("means2d", "conics", "opacities", "depths", "radii"), results, strict=True))
    return rows | {"radii": rows["radii"].detach().int()}


def _colors(means: Tensor, colors: Tensor, viewmats: Tensor, *, sh_degree: int | None) -> list[Tensor]:
    """The `[N, channels]` colours of one scene's splats from each camera."""
    is_per_camera = colors.dim() == (3 if sh_degree is None else 4)
    by_camera = list(colors) if is_per_camera else [colors] * len(viewmats)
    if sh_degree is None:
        return by_camera

    needed = (sh_degree + 1) ** 2
    if colors.shape[-2] < needed:
        raise ValueError(f"colors: degree {sh_degree} needs {needed} coefficients, got {colors.shape[-2]}")
    # Coefficients that make up whole degrees are passed as they are, which saves a copy.
    kept = colors.shape[-2] if colors.shape[-2] in (1, 4, 9, 16) else needed
    seen = []
    for center, coefficients in zip(viewmats.float().inverse()[:, :3, 3], by_camera, strict=True):
        inputs = {"directions": means - center.to(means.dtype), "colors": coefficients[:, :kept]}
        seen.append((_call(_native.spherical_harmonics, inputs, sh_degree)[0] + 0.5).clamp_min(0))
    return seen


def _composite(meta: dict[str, Any], colors: Tensor, counts: list[int], absgrad: bool) -> tuple[Any, ...]:
    """It reads the splats from `meta`, so that callers find the gradients of those very tensors."""
    means2d, probe = meta["means2d"], None
    if absgrad and means2d.requires_grad:
        probe = means2d.new_zeros(len(colors), 4, requires_grad=True)
        probe.register_hook(lambda grad: setattr(means2d, "absgrad", grad[:, 2:].reshape(means2d.shape)))

    inputs = {"means2d": means2d.reshape(-1, 2), "conics": meta["conics"].reshape(-1, 3)}
    inputs |= {"opacities": meta["opacities"].flatten(), "depths": meta["depths"].detach().flatten()}
    size = int(meta["width"]), int(meta["height"])
    return _call(_native.composite_gaussians, inputs | {"colors": colors, "probe": probe}, counts, size)


def _finish(images: Tensor, alphas: Tensor, backgrounds: Tensor | None, render_mode: str) -> Tensor:
    """Adds the backgrounds to the colours, and turns accumulated depths into expected ones."""
    color_channels = images.shape[-1] - (render_mode != "RGB")
    colors, depths = images[..., :color_channels], images[..., color_channels:]
    if backgrounds is not None and render_mode.startswith("RGB"):
        expected = (*images.shape[:-3], color_channels)
        if backgrounds.shape not in (expected, (color_channels,)):
            raise ValueError(f"backgrounds: expected shape {list(expected)}, got {list(backgrounds.shape)}")
        colors = colors + (1 - alphas) * backgrounds[..., None, None, :]
    if render_mode.endswith("ED"):
        depths = depths / alphas.clamp_min(1e-10)
    return colors if render_mode == "RGB" else sys.modules["torch"].cat([colors, depths], -1)
