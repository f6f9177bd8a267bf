"""A set of voxels in the library, and moving features between its rows and those of points."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._torch import call


def cell_sizes(tensor_stride: Sequence[int]) -> list[int]:
    """The stride as the library has it. MinkowskiEngine gives the result of global pooling a stride of 0."""
    return [max(1, step) for step in tensor_stride]


class VoxelSet:
    """Distinct voxels, in the order of the features that lie on them."""

    def __init__(self, native: _native.Voxels, tensor_stride: Sequence[int], device: torch.device) -> None:
        self.native = native
        self.tensor_stride = list(tensor_stride)
        self.device = device

    def __len__(self) -> int:
        return len(self.native)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.rows, self.tensor_stride)

    @functools.cached_property
    def rows(self) -> Tensor:
        """`[M, 1 + D]` of `int32`: each voxel's batch index and coordinates."""
        return self.run(self.native.rows).int()

    def run(self, op: Any, *options: object) -> Any:
        """Runs an op that takes no array, and gives its one result."""
        return call(op, {}, *options, device=self.device)[0]

    def find(self, cells: Tensor) -> Tensor:
        """The row of the voxel that contains each of the integer `cells [P, 1 + D]`, or -1."""
        fine, _, _ = call(_native.voxels_of, {"coordinates": cells}, [1] * len(self.tensor_stride))
        return self.run(fine.stride_map, self.native)


def distinct(coordinates: Tensor, tensor_stride: Sequence[int]) -> tuple[VoxelSet, Tensor, Tensor]:
    """The voxels of integer rows in the order of their first use, that first row of each, and each row's
    voxel.
    """
    native, first, inverse = call(_native.voxels_of, {"coordinates": coordinates}, cell_sizes(tensor_stride))
    if len(first) == len(coordinates):
        every_row = torch.arange(len(first), device=first.device)
        return VoxelSet(native, tensor_stride, coordinates.device), every_row, every_row.clone()

    first, order = first.sort()
    return distinct(coordinates[first], tensor_stride)[0], first, order.argsort()[inverse]


def _restored(rows: Tensor, tensor_stride: Sequence[int]) -> VoxelSet:
    return distinct(rows, tensor_stride)[0]


def gathered(features: Tensor, rows: Tensor) -> Tensor:
    """The features of these rows, with zeros for -1."""
    with_zeros = torch.nn.functional.pad(features, (0, 0, 1, 0))
    return with_zeros.index_select(0, rows + 1)


def pooled(features: Tensor, rows: Tensor, count: int, reduction: str) -> Tensor:
    """`[count, C]`: the sum, avg or max of the features that go to each row.

    Those that go to -1 are dropped.
    """
    cells = torch.stack([torch.zeros_like(rows), rows], 1)
    merged = call(_native.merge_rows, {"features": features, "rows": cells}, reduction)[0]
    return merged.new_zeros(1 + count, merged.shape[1]).index_copy(0, rows.unique() + 1, merged)[1:].clone()
