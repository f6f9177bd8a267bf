"""The stages of PyTorch3D's own rasterizer, which it exposes only for its tests.

Nothing else here uses bins.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .rasterizers import _rasterize_meshes_naive


def _overlaps(low: Tensor, high: Tensor, pixels: int, short_side: int, bin_size: int) -> Tensor:
    """`[bins, M]`: whether each interval in NDC reaches each bin along an axis of this many pixels."""
    starts = torch.arange(0, pixels, bin_size, device=low.device)[:, None]
    first, last = ((2 * edge - pixels) / short_side for edge in (starts, starts + bin_size))
    return (low <= last) & (first < high)


def _fill_bins(
    bounds: tuple[Tensor, Tensor],
    is_drawn: Tensor,
    starts: Tensor,
    counts: Tensor,
    size: Sequence[int],
    bin_size: int,
    capacity: int,
) -> Tensor:
    """`[N, rows, columns, capacity]`: the boxes that reach each bin, padded with -1."""
    low, high = bounds
    rows, columns = (
        _overlaps(low[:, axis], high[:, axis], size[1 - axis], min(size), bin_size) for axis in (1, 0)
    )
    indices = torch.arange(len(low), device=low.device)
    is_own = (starts[:, None] <= indices) & (indices < (starts + counts)[:, None]) & is_drawn
    is_in_bin = is_own[:, None, None] & rows[:, None] & columns

    bins = torch.full((*is_in_bin.shape[:3], capacity), -1, dtype=torch.int32, device=low.device)
    places = is_in_bin.cumsum(-1) - 1
    if (places >= capacity).any():
        raise ValueError(f"max_per_bin: is {capacity}, but a bin has {int(places.max()) + 1}")
    image, row, column, index = is_in_bin.nonzero(as_tuple=True)
    bins[image, row, column, places[is_in_bin]] = index.int()
    return bins


def _rasterize_meshes_coarse(
    face_verts: Tensor,
    starts: Tensor,
    counts: Tensor,
    size: Sequence[int],
    blur_radius: float,
    bin_size: int,
    max_per_bin: int,
) -> Tensor:
    reach = math.sqrt(blur_radius)
    low, high = face_verts.amin(1), face_verts.amax(1)
    return _fill_bins((low - reach, high + reach), low[:, 2] > 0, starts, counts, size, bin_size, max_per_bin)


def _rasterize_points_coarse(
    points: Tensor,
    starts: Tensor,
    counts: Tensor,
    size: Sequence[int],
    radius: Tensor,
    bin_size: int,
    max_per_bin: int,
) -> Tensor:
    bounds = (points - radius[:, None], points + radius[:, None])
    return _fill_bins(bounds, points[:, 2] >= 0, starts, counts, size, bin_size, max_per_bin)


def _rasterize_meshes_fine(
    face_verts: Tensor,
    bin_faces: Tensor,
    other_halves: Tensor,
    size: Sequence[int],
    blur_radius: float,
    bin_size: int,
    faces_per_pixel: int,
    perspective_correct: bool,
    clip_barycentric_coords: bool,
    cull_backfaces: bool,
) -> tuple[Tensor, ...]:
    # The bins serve only to tell where each image's faces end. A face that is in no bin is off the screen.
    ends = (bin_faces.flatten(1).amax(1) + 1).cummax(0).values.long()
    counts = ends.diff(prepend=ends.new_zeros(1))
    switches = (perspective_correct, clip_barycentric_coords, cull_backfaces)
    is_binned = torch.isin(torch.arange(int(ends[-1]), device=ends.device), bin_faces)
    binned = face_verts[: int(ends[-1])] * is_binned[:, None, None]
    return _rasterize_meshes_naive(
        binned, ends - counts, counts, other_halves, size, blur_radius, faces_per_pixel, *switches
    )
