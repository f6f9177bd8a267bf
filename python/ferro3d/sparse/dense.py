"""Between sparse tensors and torch's dense ones."""

from collections.abc import Sequence
from typing import Any

import torch

from .base import Tensor
from .convolution import MinkowskiModuleBase
from .tensors import SparseTensor, TensorField


def dense_coordinates(shape: Sequence[int]) -> torch.Tensor:
    """The rows of every cell of a tensor `[N, C, ...]`."""
    return torch.ones(shape[0], *shape[2:], dtype=torch.bool).nonzero().int()


def to_sparse(
    x: torch.Tensor, format: str | None = None, coordinates: object = None, device: Any = None
) -> SparseTensor:
    """The cells that have any value but 0. `format` is such as "BCXX" or "BXXC", and the default has C
    second.
    """
    if format is not None and (len(format) != x.dim() or format[0] != "B" or format.count("C") != 1):
        raise ValueError(f"format: expected B, and then one C among {x.dim() - 2} X, got {format!r}")
    cells = x.movedim(1 if format is None else format.index("C"), -1)
    is_occupied = (cells != 0).any(-1)
    return SparseTensor(cells[is_occupied], is_occupied.nonzero(), device=device)


def to_sparse_all(dense_tensor: torch.Tensor, coordinates: torch.Tensor | None = None) -> SparseTensor:
    features = dense_tensor.movedim(1, -1).flatten(0, -2)
    return SparseTensor(
        features, dense_coordinates(dense_tensor.shape) if coordinates is None else coordinates
    )


class MinkowskiToSparseTensor(MinkowskiModuleBase):
    def __init__(self, remove_zeros: bool = True, coordinates: torch.Tensor | None = None) -> None:
        super().__init__()
        self.remove_zeros = remove_zeros
        self.coordinates = coordinates

    def forward(self, input: TensorField | torch.Tensor) -> SparseTensor:
        if isinstance(input, TensorField):
            return input.sparse()
        # MinkowskiEngine removes zeros only if it was also given coordinates, and trained networks depend on
        # that.
        if self.remove_zeros and self.coordinates is not None:
            return to_sparse(input)
        return to_sparse_all(input, self.coordinates)


class MinkowskiToDenseTensor(MinkowskiModuleBase):
    def __init__(self, shape: Sequence[int] | None = None) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, input: SparseTensor) -> torch.Tensor:
        return input.dense(self.shape)[0]


class MinkowskiToFeature(MinkowskiModuleBase):
    def forward(self, x: Tensor) -> torch.Tensor:
        return x.features
