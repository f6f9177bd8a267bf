"""The rasterizers of meshes and points. They need no bins, so the sizes of bins are ignored."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back


class _FaceSettings(NamedTuple):
    size: Sequence[int]
    layers: int
    blur_radius: float
    perspective_correct: bool
    clip_barycentric_coords: bool
    cull_backfaces: bool


def _all_in_first(images: Tensor, total: int) -> list[int]:
    """Counts for a batch of which only the packed rows matter, as in a backward pass."""
    return [total if image == 0 else 0 for image in range(len(images))]


def _without_farther_halves(
    fragments: Sequence[Tensor], other_halves: Tensor, layers: int
) -> tuple[Tensor, ...]:
    """Keeps the first layers, once each face that the near plane has cut in two is counted only once.

    With blur, both halves of such a face can reach a pixel. The one whose edge is nearer stays.
    """
    faces, _, _, dists = fragments
    other_half = other_halves[faces.clamp(min=0)]
    whole = torch.where((faces >= 0) & (other_half >= 0), torch.minimum(faces, other_half), faces)

    # Sorting by distance, and then stably by face, puts the farther half right after the nearer one.
    by_distance = dists.abs().argsort(dim=-1, stable=True)
    grouped, places = whole.gather(-1, by_distance).sort(dim=-1, stable=True)
    is_repeat = torch.nn.functional.pad(grouped[..., 1:] == grouped[..., :-1], (1, 0))
    is_dropped = torch.zeros_like(is_repeat).scatter(-1, by_distance.gather(-1, places), is_repeat)

    kept = is_dropped.byte().argsort(dim=-1, stable=True)[..., :layers]
    is_empty = is_dropped.gather(-1, kept)

    def pick(values: Tensor) -> Tensor:
        if values.dim() == kept.dim():
            return values.gather(3, kept).masked_fill(is_empty, -1)
        return values.gather(3, kept[..., None].expand(-1, -1, -1, -1, 3)).masked_fill(
            is_empty[..., None], -1
        )

    return tuple(map(pick, fragments))


def _rasterize_meshes_naive(
    face_verts: Tensor,
    first_faces: Tensor,
    num_faces: Tensor,
    other_halves: Tensor,
    image_size: Sequence[int],
    blur_radius: float,
    faces_per_pixel: int,
    perspective_correct: bool,
    clip_barycentric_coords: bool,
    cull_backfaces: bool,
) -> tuple[Tensor, ...]:
    has_halves = blur_radius > 0 and bool((other_halves >= 0).any())
    layers = 2 * faces_per_pixel if has_halves else faces_per_pixel
    switches = map(bool, (perspective_correct, clip_barycentric_coords, cull_backfaces))
    settings = _FaceSettings(image_size, layers, blur_radius, *switches)
    fragments = evaluate(_native.rasterize_faces, {"face_verts": face_verts}, num_faces.tolist(), settings)
    return _without_farther_halves(fragments, other_halves, faces_per_pixel) if has_halves else fragments


def rasterize_meshes(
    face_verts: Tensor,
    first_faces: Tensor,
    num_faces: Tensor,
    other_halves: Tensor,
    image_size: Sequence[int],
    blur_radius: float,
    faces_per_pixel: int,
    bin_size: int,
    max_faces_per_bin: int,
    perspective_correct: bool,
    clip_barycentric_coords: bool,
    cull_backfaces: bool,
) -> tuple[Tensor, ...]:
    scene = (face_verts, first_faces, num_faces, other_halves)
    switches = (perspective_correct, clip_barycentric_coords, cull_backfaces)
    return _rasterize_meshes_naive(*scene, image_size, blur_radius, faces_per_pixel, *switches)


def rasterize_meshes_backward(
    face_verts: Tensor,
    pix_to_face: Tensor,
    grad_zbuf: Tensor,
    grad_bary: Tensor,
    grad_dists: Tensor,
    perspective_correct: bool,
    clip_barycentric_coords: bool,
) -> Tensor:
    _, height, width, layers = pix_to_face.shape
    # Any blur lets a pixel lie outside its face, and its size matters only to the search.
    settings = _FaceSettings(
        (height, width), layers, 1.0, bool(perspective_correct), bool(clip_barycentric_coords), False
    )
    counts = _all_in_first(pix_to_face, len(face_verts))
    found = {"pix_to_face": pix_to_face.int()}
    cotangents = [grad_zbuf, grad_bary, grad_dists]
    return pull_back(_native.face_fragments, {"face_verts": face_verts}, found, cotangents, counts, settings)[
        0
    ]


def _rasterize_points_naive(
    points: Tensor,
    first_points: Tensor,
    num_points: Tensor,
    image_size: Sequence[int],
    radius: Tensor,
    points_per_pixel: int,
) -> tuple[Tensor, ...]:
    inputs = {"points": points, "radius": radius}
    idx, zbuf, dists = evaluate(
        _native.rasterize_points, inputs, num_points.tolist(), image_size, points_per_pixel
    )
    return idx.int(), zbuf, dists


def rasterize_points(
    points: Tensor,
    first_points: Tensor,
    num_points: Tensor,
    image_size: Sequence[int],
    radius: Tensor,
    points_per_pixel: int,
    bin_size: int,
    max_points_per_bin: int,
) -> tuple[Tensor, ...]:
    return _rasterize_points_naive(points, first_points, num_points, image_size, radius, points_per_pixel)


def rasterize_points_backward(points: Tensor, idx: Tensor, grad_zbuf: Tensor, grad_dists: Tensor) -> Tensor:
    counts = _all_in_first(idx, len(points))
    return pull_back(
        _native.point_fragments, {"points": points}, {"idx": idx}, [grad_zbuf, grad_dists], counts
    )[0]
