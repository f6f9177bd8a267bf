"""Distances between points and triangles or segments.

A segment is a triangle whose last corner is repeated.
"""

import torch
from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back
from .meshes import lengths_of

Pair = tuple[Tensor, ...]


def _as_triangles(segments: Tensor) -> Tensor:
    return segments[:, [0, 1, 1]]


def _to_segments(segments: Tensor, grad_points: Tensor, grad_triangles: Tensor) -> Pair:
    grad_ends = torch.stack([grad_triangles[:, 0], grad_triangles[:, 1:].sum(1)], 1)
    # The ends of a segment without length share its gradient equally.
    is_point = (segments[:, :1] == segments[:, 1:]).all(2, keepdim=True)
    return grad_points, torch.where(is_point, grad_ends.mean(1, keepdim=True), grad_ends)


def _closest(
    points: Tensor, point_starts: Tensor, tris: Tensor, tri_starts: Tensor, from_tris: bool, min_area: float
) -> Pair:
    counts = [lengths_of(point_starts, len(points)), lengths_of(tri_starts, len(tris))]
    return evaluate(_native.closest_pairs, {"points": points, "tris": tris}, counts, from_tris, min_area)


def _pull_back(
    points: Tensor, tris: Tensor, point_idx: Tensor, tri_idx: Tensor, grad: Tensor, min_area: float
) -> Pair:
    # A point or a face whose other side is empty has the partner -1, and a constant distance.
    grad = grad.masked_fill((point_idx < 0) | (tri_idx < 0), 0)
    pairs = {"point_idx": point_idx, "tri_idx": tri_idx}
    return pull_back(_native.pair_distances, {"points": points, "tris": tris}, pairs, [grad], min_area)


def _rows(values: Tensor) -> Tensor:
    return torch.arange(len(values), device=values.device)


def _all_pairs(points: Tensor, tris: Tensor) -> tuple[Tensor, Tensor]:
    return _rows(points).repeat_interleave(len(tris)), _rows(tris).repeat(len(points))


def point_face_dist_forward(
    points: Tensor, point_starts: Tensor, tris: Tensor, tri_starts: Tensor, max_points: int, min_area: float
) -> Pair:
    return _closest(points, point_starts, tris, tri_starts, False, min_area)


def point_face_dist_backward(
    points: Tensor, tris: Tensor, idx: Tensor, grad_dists: Tensor, min_area: float
) -> Pair:
    return _pull_back(points, tris, _rows(points), idx, grad_dists, min_area)


def face_point_dist_forward(
    points: Tensor, point_starts: Tensor, tris: Tensor, tri_starts: Tensor, max_tris: int, min_area: float
) -> Pair:
    return _closest(points, point_starts, tris, tri_starts, True, min_area)


def face_point_dist_backward(
    points: Tensor, tris: Tensor, idx: Tensor, grad_dists: Tensor, min_area: float
) -> Pair:
    return _pull_back(points, tris, idx, _rows(tris), grad_dists, min_area)


def point_face_array_dist_forward(points: Tensor, tris: Tensor, min_area: float) -> Tensor:
    point_idx, tri_idx = _all_pairs(points, tris)
    inputs = {"points": points, "tris": tris, "point_idx": point_idx, "tri_idx": tri_idx}
    return evaluate(_native.pair_distances, inputs, min_area)[0].view(len(points), len(tris))


def point_face_array_dist_backward(points: Tensor, tris: Tensor, grad_dists: Tensor, min_area: float) -> Pair:
    return _pull_back(points, tris, *_all_pairs(points, tris), grad_dists.flatten(), min_area)


def point_edge_dist_forward(
    points: Tensor, point_starts: Tensor, segments: Tensor, segment_starts: Tensor, max_points: int
) -> Pair:
    return _closest(points, point_starts, _as_triangles(segments), segment_starts, False, 0.0)


def point_edge_dist_backward(points: Tensor, segments: Tensor, idx: Tensor, grad_dists: Tensor) -> Pair:
    return _to_segments(
        segments, *point_face_dist_backward(points, _as_triangles(segments), idx, grad_dists, 0.0)
    )


def edge_point_dist_forward(
    points: Tensor, point_starts: Tensor, segments: Tensor, segment_starts: Tensor, max_segments: int
) -> Pair:
    return _closest(points, point_starts, _as_triangles(segments), segment_starts, True, 0.0)


def edge_point_dist_backward(points: Tensor, segments: Tensor, idx: Tensor, grad_dists: Tensor) -> Pair:
    return _to_segments(
        segments, *face_point_dist_backward(points, _as_triangles(segments), idx, grad_dists, 0.0)
    )


def point_edge_array_dist_forward(points: Tensor, segments: Tensor) -> Tensor:
    return point_face_array_dist_forward(points, _as_triangles(segments), 0.0)


def point_edge_array_dist_backward(points: Tensor, segments: Tensor, grad_dists: Tensor) -> Pair:
    return _to_segments(
        segments, *point_face_array_dist_backward(points, _as_triangles(segments), grad_dists, 0.0)
    )
