"""Joining, pruning and sampling sparse tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .base import Tensor
from .convolution import MinkowskiModuleBase
from .manager import CoordinateMapKey
from .tensors import SparseTensor, on
from .voxel_sets import distinct


def _joined(tensors: Sequence[Any], join: Callable[[list[torch.Tensor]], torch.Tensor]) -> Tensor:
    """Joins the features of tensors on the same coordinates, which are given one by one or as one list."""
    if len(tensors) == 1 and not isinstance(tensors[0], Tensor):
        tensors = tensors[0]
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise ValueError("expected some sparse tensors, or some tensor fields")
    return tensors[0].with_features(join([tensors[0]._operand(tensor) for tensor in tensors]))


def cat(*sparse_tensors: Any) -> Tensor:
    return _joined(sparse_tensors, lambda features: torch.cat(features, 1))


def _sum(*sparse_tensors: Any) -> Tensor:
    return _joined(sparse_tensors, lambda features: torch.stack(features).sum(0))


def mean(*sparse_tensors: Any) -> Tensor:
    return _joined(sparse_tensors, lambda features: torch.stack(features).mean(0))


def var(*sparse_tensors: Any) -> Tensor:
    return _joined(sparse_tensors, lambda features: torch.stack(features).var(0, correction=0))


class MinkowskiStackCat(torch.nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return cat([branch(x) for branch in self])


class MinkowskiStackSum(torch.nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return _sum([branch(x) for branch in self])


class MinkowskiStackMean(torch.nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return mean([branch(x) for branch in self])


class MinkowskiStackVar(torch.nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return var([branch(x) for branch in self])


class MinkowskiUnion(MinkowskiModuleBase):
    """The sum of tensors, on the voxels that any of them has."""

    def forward(self, *inputs: SparseTensor) -> SparseTensor:
        manager = inputs[0].coordinate_manager
        if any(tensor.coordinate_manager is not manager for tensor in inputs):
            raise ValueError("inputs: must share their coordinate_manager")
        key = CoordinateMapKey(1 + manager.D)
        maps = manager.union_map([tensor.coordinate_key for tensor in inputs], key)

        total = inputs[0].features.new_zeros(manager.size(key), inputs[0].shape[1])
        for tensor, (_, rows) in zip(inputs, maps, strict=True):
            total = total.index_add(0, rows, tensor.features)
        return on(manager, key, total)


class MinkowskiPruning(MinkowskiModuleBase):
    """Keeps the voxels at which a mask is true, in their order."""

    def forward(self, input: SparseTensor, mask: torch.Tensor) -> SparseTensor:
        if mask.numel() != len(input):
            raise ValueError(f"mask: has {mask.numel()} values, for {len(input)} voxels")
        kept = mask.flatten().to(input.device).nonzero()[:, 0]
        voxels, _, _ = distinct(input.voxels.rows[kept], input.tensor_stride)
        manager = input.coordinate_manager
        return on(manager, manager.add(voxels, "pruned"), input.features.index_select(0, kept))


class MinkowskiInterpolation(MinkowskiModuleBase):
    def __init__(self, return_kernel_map: bool = False, return_weights: bool = False) -> None:
        super().__init__()
        self.return_kernel_map = return_kernel_map
        self.return_weights = return_weights

    def forward(self, input: SparseTensor, tfield: torch.Tensor) -> Any:
        features = input.features_at_coordinates(tfield)
        if not (self.return_kernel_map or self.return_weights):
            return features
        voxels, points, weights = input.coordinate_manager.interpolation_map_weight(
            input.coordinate_key, tfield
        )
        extras = [(self.return_kernel_map, (voxels, points)), (self.return_weights, weights)]
        return features, *(extra for is_wanted, extra in extras if is_wanted)


def spmm(
    rows: torch.Tensor,
    cols: torch.Tensor,
    vals: torch.Tensor,
    size: Sequence[int],
    mat: torch.Tensor,
    is_sorted: bool = False,
    cuda_spmm_alg: int = 1,
) -> torch.Tensor:
    """The product of a matrix in coordinate form and a dense one."""
    return mat.new_zeros(size[0], mat.shape[1]).index_add(0, rows.long(), vals[:, None] * mat[cols.long()])
