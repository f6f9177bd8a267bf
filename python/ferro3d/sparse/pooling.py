"""Pooling over a window or over a batch element, and broadcasting back."""

import torch

from .._torch import call
from .convolution import MinkowskiModuleBase, Target, WindowLayer
from .enums import PoolingMode
from .kernels import KernelGenerator, PerAxis
from .tensors import SparseTensor, TensorField, on
from .voxel_sets import gathered, pooled


class _LocalPooling(WindowLayer):
    pooling_mode: PoolingMode

    def __init__(
        self,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        kernel_generator: KernelGenerator | None = None,
        dimension: int | None = None,
    ) -> None:
        kernel = kernel_generator or KernelGenerator(kernel_size, stride, dilation, dimension=dimension)
        super().__init__(kernel, is_transpose=False)

    def forward(self, input: SparseTensor, coordinates: Target = None) -> SparseTensor:
        return self._slide("pool", input, coordinates, {}, self.pooling_mode.reduction)


class MinkowskiSumPooling(_LocalPooling):
    pooling_mode = PoolingMode.LOCAL_SUM_POOLING


class MinkowskiAvgPooling(_LocalPooling):
    pooling_mode = PoolingMode.LOCAL_AVG_POOLING


class MinkowskiMaxPooling(_LocalPooling):
    pooling_mode = PoolingMode.LOCAL_MAX_POOLING


class MinkowskiPoolingTranspose(_LocalPooling):
    """Gives each finer voxel the sum of the coarser ones whose windows cover it."""

    pooling_mode = PoolingMode.LOCAL_SUM_POOLING

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis,
        dilation: PerAxis = 1,
        kernel_generator: KernelGenerator | None = None,
        expand_coordinates: bool = False,
        dimension: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, dilation, kernel_generator, dimension)
        self.is_transpose = True
        self.kernel_generator.expand_coordinates |= expand_coordinates


class MinkowskiGlobalPooling(MinkowskiModuleBase):
    """Gives a row for each batch index of the manager. One that the input has no rows for gets zeros."""

    DEFAULT_MODE = PoolingMode.GLOBAL_AVG_POOLING_PYTORCH_INDEX

    def __init__(self, mode: PoolingMode | None = None) -> None:
        super().__init__()
        self.pooling_mode = self.DEFAULT_MODE if mode is None else PoolingMode(mode)

    def forward(self, input: SparseTensor | TensorField) -> SparseTensor:
        manager = input.coordinate_manager
        indices, reduction = manager.batch_indices(), self.pooling_mode.reduction
        if isinstance(input, TensorField):
            elements = torch.searchsorted(indices, input.coordinates[:, 0].long().contiguous())
            return on(manager, manager.origin(), pooled(input.features, elements, len(indices), reduction))

        by_index = call(input.voxels.native.global_pool, {"input": input.features}, reduction)[0]
        return on(
            manager, manager.origin(), gathered(by_index, indices.masked_fill(indices >= len(by_index), -1))
        )


class MinkowskiGlobalSumPooling(MinkowskiGlobalPooling):
    DEFAULT_MODE = PoolingMode.GLOBAL_SUM_POOLING_PYTORCH_INDEX


class MinkowskiGlobalAvgPooling(MinkowskiGlobalPooling):
    DEFAULT_MODE = PoolingMode.GLOBAL_AVG_POOLING_PYTORCH_INDEX


class MinkowskiGlobalMaxPooling(MinkowskiGlobalPooling):
    DEFAULT_MODE = PoolingMode.GLOBAL_MAX_POOLING_PYTORCH_INDEX


class MinkowskiBroadcast(MinkowskiModuleBase):
    """Gives each voxel the features of its batch element in a pooled tensor."""

    def forward(self, input: SparseTensor, input_glob: SparseTensor) -> SparseTensor:
        origins = torch.nn.functional.pad(input.coordinates[:, :1].long(), (0, input.dimension))
        spread = gathered(input_glob.features, input_glob.voxels.find(origins))
        return input.with_features(self._combine(input.features, spread))

    def _combine(self, own: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
        return spread


class MinkowskiBroadcastAddition(MinkowskiBroadcast):
    def _combine(self, own: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
        return own + spread


class MinkowskiBroadcastMultiplication(MinkowskiBroadcast):
    def _combine(self, own: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
        return own * spread


class MinkowskiBroadcastConcatenation(MinkowskiBroadcast):
    def _combine(self, own: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
        return torch.cat([own, spread], 1)
