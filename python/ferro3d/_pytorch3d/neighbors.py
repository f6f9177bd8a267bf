"""Nearest neighbours, ball queries and farthest points."""

import torch
from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back


def knn_check_version(version: int, dims: int, k: int) -> bool:
    """Whether PyTorch3D's kernel of this number takes these sizes. Our one search takes any."""
    most_dims, most_neighbors = {0: (dims, k), 1: (32, k), 2: (8, 32), 3: (8, 4)}.get(version, (0, 0))
    return version == 0 or (1 <= dims <= most_dims and (version == 1 or 1 <= k <= most_neighbors))


def knn_points_idx(
    p1: Tensor, p2: Tensor, lengths1: Tensor, lengths2: Tensor, norm: int, k: int, version: int
) -> tuple[Tensor, Tensor]:
    dists, idx = evaluate(_native.knn, {"p1": p1, "p2": p2}, [lengths1.tolist(), lengths2.tolist()], k, norm)
    return idx, dists


def knn_points_backward(
    p1: Tensor, p2: Tensor, lengths1: Tensor, lengths2: Tensor, idx: Tensor, norm: int, grad_dists: Tensor
) -> tuple[Tensor, ...]:
    width = p1.shape[1]
    if min(lengths1.tolist(), default=width) < width:
        is_padding = torch.arange(width, device=idx.device) >= lengths1[:, None]
        idx = idx.masked_fill(is_padding[..., None], -1)
    return pull_back(
        _native.knn_distances, {"p1": p1, "p2": p2}, {"idx": idx}, [grad_dists], lengths2.tolist(), norm
    )


def ball_query(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor,
    lengths2: Tensor,
    k: int,
    radius: float,
    skip_points_outside_cube: bool = False,
) -> tuple[Tensor, Tensor]:
    lengths = [lengths1.tolist(), lengths2.tolist()]
    dists, idx = evaluate(_native.ball_query, {"p1": p1, "p2": p2}, lengths, k, radius)
    return idx, dists


def sample_farthest_points(
    points: Tensor, lengths: Tensor, counts: Tensor, start_idxs: Tensor, max_count: int = -1
) -> Tensor:
    return evaluate(
        _native.farthest_points, {"points": points}, lengths.tolist(), counts.tolist(), start_idxs.tolist()
    )[0]
