"""Putting the points of one cloud into voxels."""

from typing import Any

import numpy as np
import torch

from ... import _native
from ..._torch import call
from ..kernels import PerAxis, convert_to_int_list
from ..voxel_sets import distinct

_FNV_OFFSET = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)


def fnv_hash_vec(arr: np.ndarray) -> np.ndarray:
    """The 64-bit FNV-1 hash of each row of integers."""
    hashes = np.full(len(arr), _FNV_OFFSET)
    for column in arr.astype(np.uint64).T:
        hashes = (hashes * _FNV_PRIME) ^ column
    return hashes


def ravel_hash_vec(arr: np.ndarray) -> np.ndarray:
    """The place of each row of integers in their bounding box, counted with the last axis fastest."""
    cells = (arr - arr.min(0)).astype(np.int64)
    return np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0) + 1)).astype(np.uint64)


def unique_coordinate_map(
    coordinates: torch.Tensor, tensor_stride: PerAxis = 1
) -> tuple[torch.Tensor, torch.Tensor]:
    """The first row of each voxel, and the voxel of each row, for integers `[P, 1 + D]`."""
    return distinct(coordinates, convert_to_int_list(tensor_stride, coordinates.shape[1] - 1))[1:]


def sparse_quantize(
    coordinates: Any,
    features: Any = None,
    labels: Any = None,
    ignore_label: int = -100,
    return_index: bool = False,
    return_inverse: bool = False,
    return_maps_only: bool = False,
    quantization_size: Any = None,
    device: Any = "cpu",
) -> Any:
    """Keeps the first of the points `[P, D]` in each voxel.

    It gives the voxels, any features, any labels, and whichever maps were asked for. A voxel whose points
    disagree gets `ignore_label`.
    """
    points = torch.as_tensor(coordinates).to(device)
    if points.dim() != 2:
        raise ValueError(f"coordinates: expected shape [P, D], got {list(points.shape)}")
    if quantization_size is not None:
        points = points / _divisor(quantization_size, points, isinstance(coordinates, np.ndarray))
    if not points.isfinite().all():
        raise ValueError("coordinates: must be finite")
    cells = torch.nn.functional.pad(points.floor().long(), (1, 0))
    voxels, first, inverse = distinct(cells, [1] * points.shape[1])
    if return_maps_only:
        return (first, inverse) if return_inverse else first

    # With labels, MinkowskiEngine answers NumPy arrays in kind. Without them, only the features keep their
    # kind.
    def in_kind(values: torch.Tensor) -> Any:
        return values.cpu().numpy() if labels is not None and isinstance(coordinates, np.ndarray) else values

    results = [in_kind(voxels.rows[:, 1:].contiguous())]
    if features is not None:
        results.append(
            features[first.cpu().numpy() if isinstance(features, np.ndarray) else first.to(features.device)]
        )
    if labels is not None:
        inputs = {
            "rows": torch.stack([torch.zeros_like(inverse), inverse], 1),
            "labels": torch.as_tensor(labels).to(inverse),
        }
        results.append(in_kind(call(_native.voxel_labels, inputs, ignore_label)[0].int()))
    results += [
        in_kind(indices)
        for indices, is_wanted in [(first, return_index), (inverse, return_inverse)]
        if is_wanted
    ]
    return results[0] if len(results) == 1 else tuple(results)


def _divisor(size: Any, points: torch.Tensor, is_numpy: bool) -> Any:
    """The size of a voxel, in the precision in which MinkowskiEngine divides by it, which decides points on a
    border.
    """
    if np.isscalar(size):
        return size
    return torch.as_tensor(size, dtype=torch.float64 if is_numpy else torch.float32, device=points.device)
