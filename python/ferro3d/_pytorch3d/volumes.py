"""Boxes, voxel grids and distributions along rays."""

import functools

import torch
from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back

# PyTorch3D drops a face if two of its corners are closer than this along every axis, in units of cells.
_SAME_POINT = 1e-5


def iou_box3d(boxes1: Tensor, boxes2: Tensor) -> tuple[Tensor, ...]:
    return evaluate(_native.box_overlap, {"boxes1": boxes1, "boxes2": boxes2})


@torch.no_grad()
def sample_pdf(bins: Tensor, weights: Tensor, outputs: Tensor, eps: float) -> None:
    """`outputs` holds quantiles, which are replaced by the samples."""
    outputs.copy_(
        evaluate(_native.sample_pdf, {"bins": bins, "weights": weights, "outputs": outputs}, eps)[0]
    )


def _splatted(points: Tensor, features: Tensor, mask: Tensor, weight: float) -> dict[str, Tensor]:
    """The points, and what each adds to a volume: its density, and then its features."""
    is_unused = (mask == 0)[..., None]
    values = torch.nn.functional.pad(features, (1, 0), value=1.0) * weight
    return {
        "points_3d": points.masked_fill(is_unused, 0),
        "points_features": values.masked_fill(is_unused, 0),
    }


def _used_part(volumes: Tensor, grid_sizes: Tensor) -> Tensor:
    depth, height, width = grid_sizes.amax(0).tolist()
    return volumes[:, :, :depth, :height, :width]


@torch.no_grad()
def points_to_volumes_forward(
    points: Tensor,
    features: Tensor,
    volume_densities: Tensor,
    volume_features: Tensor,
    grid_sizes: Tensor,
    mask: Tensor,
    point_weight: float,
    align_corners: bool,
    splat: bool,
) -> None:
    inputs = _splatted(points, features, mask, point_weight)
    sums = evaluate(_native.splat_to_volumes, inputs, grid_sizes.tolist(), bool(align_corners), bool(splat))[
        0
    ]
    _used_part(volume_densities, grid_sizes).add_(sums[:, :1])
    _used_part(volume_features, grid_sizes).add_(sums[:, 1:])


@torch.no_grad()
def points_to_volumes_backward(
    points: Tensor,
    features: Tensor,
    grid_sizes: Tensor,
    mask: Tensor,
    point_weight: float,
    align_corners: bool,
    splat: bool,
    grad_volume_densities: Tensor,
    grad_volume_features: Tensor,
    grad_points: Tensor,
    grad_features: Tensor,
) -> None:
    inputs = _splatted(points, features, mask, point_weight)
    cotangent = _used_part(torch.cat([grad_volume_densities, grad_volume_features], 1), grid_sizes)
    options = (grid_sizes.tolist(), bool(align_corners), bool(splat))
    to_points, to_values = pull_back(_native.splat_to_volumes, inputs, {}, [cotangent], *options)
    grad_features.add_(to_values[..., 1:].masked_fill((mask == 0)[..., None], 0) * point_weight)
    if splat:
        grad_points.add_(to_points)


@functools.cache
def _cube_cases() -> list[list[list[list[int]]]]:
    """The table of cases that PyTorch3D's Python has, which gives the very faces that it makes."""
    from pytorch3d.ops.marching_cubes_data import EDGE_TO_VERTICES, FACE_TABLE, INDEX

    cases = []
    for case in range(256):
        # Its cases number the corners in another order than its edges do.
        edges = FACE_TABLE[sum((case >> corner & 1) << bit for bit, corner in enumerate(INDEX))]
        corners = [EDGE_TO_VERTICES[edge] for edge in edges]
        cases.append([corners[start : start + 3] for start in range(0, len(corners), 3)])
    return cases


def marching_cubes(volume: Tensor, isolevel: float) -> tuple[Tensor, Tensor, Tensor]:
    """The vertices in the order of their first use, the faces, and an id for each vertex."""
    verts, faces = evaluate(_native.marching_cubes, {"volume": volume[None]}, isolevel, _cube_cases())
    corners = verts[faces]
    has_area = ((corners - corners.roll(1, 1)).abs().amax(2) >= _SAME_POINT).all(1)

    used, faces = faces[has_area].unique(return_inverse=True)
    uses = torch.arange(faces.numel(), device=faces.device)
    order = (
        torch.zeros_like(used).scatter_reduce(0, faces.flatten(), uses, "amin", include_self=False).argsort()
    )
    return verts[used[order]], order.argsort()[faces], torch.arange(len(used), device=used.device)
