"""Batch norm, on one rank or across all of them, and instance norm."""

from typing import Any

import torch
import torch.distributed as dist

from .._torch import call
from .base import Self
from .convolution import MinkowskiModuleBase
from .tensors import SparseTensor


class MinkowskiBatchNorm(torch.nn.Module):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        super().__init__()
        self.bn = torch.nn.BatchNorm1d(num_features, eps, momentum, affine, track_running_stats)

    def forward(self, input: Self) -> Self:
        return input.with_features(self.bn(input.features))


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, group: Any) -> torch.Tensor:
        ctx.group = group
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor, None]:
        # Every rank's loss depends on the sum, so its gradient is a sum over the ranks too.
        return _SumOverRanks.apply(grads[0], ctx.group), None


class MinkowskiSyncBatchNorm(MinkowskiBatchNorm):
    """Takes its statistics from the rows of all ranks. Unlike torch's, it also runs on the CPU, over Gloo."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats)
        self.process_group = process_group

    def forward(self, input: Self) -> Self:
        if not (self.training and dist.is_available() and dist.is_initialized()):
            return super().forward(input)

        # The variance is taken about the mean, in a second pass, since a difference of squares would cancel.
        features = input.features.to(torch.promote_types(input.dtype, torch.float32))
        sums_and_count = torch.cat([features.sum(0), features.new_full((1,), len(features))])
        totals = _SumOverRanks.apply(sums_and_count, self.process_group)
        count = totals[-1].detach()
        mean = totals[:-1] / count
        centered = features - mean
        variance = _SumOverRanks.apply(centered.square().sum(0), self.process_group) / count
        self._track(mean, variance * count / (count - 1).clamp(min=1))

        normalized = centered * (variance + self.bn.eps).rsqrt()
        if self.bn.affine:
            normalized = normalized * self.bn.weight + self.bn.bias
        return input.with_features(normalized.to(input.dtype))

    @torch.no_grad()
    def _track(self, mean: torch.Tensor, variance: torch.Tensor) -> None:
        bn = self.bn
        if bn.running_mean is None or bn.running_var is None or bn.num_batches_tracked is None:
            return
        bn.num_batches_tracked += 1
        rate = 1 / int(bn.num_batches_tracked) if bn.momentum is None else bn.momentum
        bn.running_mean.lerp_(mean.to(bn.running_mean), rate)
        bn.running_var.lerp_(variance.to(bn.running_var), rate)

    @classmethod
    def convert_sync_batchnorm(cls, module: torch.nn.Module, process_group: Any = None) -> torch.nn.Module:
        """Replaces each `MinkowskiBatchNorm` within a module, and keeps its parameters and statistics."""
        if isinstance(module, MinkowskiBatchNorm):
            synchronized = cls(module.bn.num_features, process_group=process_group).train(module.training)
            synchronized.bn = module.bn
            return synchronized
        for name, child in module.named_children():
            module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module


class MinkowskiInstanceNorm(MinkowskiModuleBase):
    eps = 1e-8

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features
        self.weight = torch.nn.Parameter(torch.ones(1, num_features))
        self.bias = torch.nn.Parameter(torch.zeros(1, num_features))

    def reset_parameters(self) -> None:
        torch.nn.init.ones_(self.weight)
        torch.nn.init.zeros_(self.bias)

    def forward(self, input: SparseTensor) -> SparseTensor:
        normalized = call(input.voxels.native.instance_norm, {"input": input.features}, self.eps)[0]
        return input.with_features(normalized * self.weight + self.bias)


class MinkowskiStableInstanceNorm(MinkowskiInstanceNorm):
    eps = 1e-6
