"""The shapes of convolutions and pooling windows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .enums import RegionType

# A whole number, or a list, an array or a tensor with one for each axis.
PerAxis = Any


def convert_to_int_list(values: PerAxis, dimension: int) -> list[int]:
    listed = torch.as_tensor(values).flatten().tolist() if not isinstance(values, int) else [values]
    if len(listed) not in (1, dimension):
        raise ValueError(f"expected one number, or one for each of {dimension} axes, got {values}")
    return [int(value) for value in listed] * (dimension // len(listed))


def convert_to_int_tensor(values: PerAxis, dimension: int) -> torch.Tensor:
    return torch.tensor(convert_to_int_list(values, dimension), dtype=torch.int32)


def get_kernel_volume(
    region_type: RegionType,
    kernel_size: Sequence[int],
    region_offset: torch.Tensor | None,
    axis_types: object,
    dimension: int,
) -> int:
    if region_type == RegionType.CUSTOM:
        if region_offset is None or region_offset.dim() != 2 or region_offset.shape[1] != dimension:
            raise ValueError(f"region_offsets: a custom region needs a tensor [K, {dimension}]")
        return len(region_offset)
    if min(kernel_size) < 1:
        raise ValueError(f"kernel_size: must be positive, got {kernel_size}")
    if region_type == RegionType.HYPER_CUBE:
        return math.prod(kernel_size)
    if any(size % 2 == 0 for size in kernel_size):
        raise ValueError(f"kernel_size: a cross must be odd, got {kernel_size}")
    return 1 + sum(size - 1 for size in kernel_size)


class Window(NamedTuple):
    """A kernel as the compiled module reads it."""

    size: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    is_cross: bool
    offsets: Sequence[Sequence[int]] | None
    is_transposed: bool


class KernelGenerator:
    """The offsets that a layer covers, and its stride."""

    def __init__(
        self,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        is_transpose: bool = False,
        region_type: RegionType = RegionType.HYPER_CUBE,
        region_offsets: torch.Tensor | None = None,
        expand_coordinates: bool = False,
        axis_types: object = None,
        dimension: int | None = -1,
    ) -> None:
        if dimension is None or dimension < 1:
            raise ValueError(f"dimension: expected the number of spatial axes, got {dimension}")
        if axis_types is not None:
            raise ValueError(
                "axis_types: hybrid regions are not supported; give their region_offsets instead"
            )
        self.dimension = dimension
        self.kernel_size = convert_to_int_list(kernel_size, dimension)
        self.kernel_stride = convert_to_int_list(stride, dimension)
        self.kernel_dilation = convert_to_int_list(dilation, dimension)
        self.region_type = RegionType(region_type)
        self.region_offsets = torch.IntTensor() if region_offsets is None else region_offsets
        self.axis_types = axis_types
        self.expand_coordinates = expand_coordinates
        self.kernel_volume = get_kernel_volume(
            self.region_type, self.kernel_size, region_offsets, None, dimension
        )

    def window(self, is_transposed: bool, stride: Sequence[int] | None = None) -> Window:
        offsets = self.region_offsets.tolist() if self.region_type == RegionType.CUSTOM else None
        size = self.kernel_size if offsets is None else []
        is_cross = self.region_type == RegionType.HYPER_CROSS
        return Window(
            size, stride or self.kernel_stride, self.kernel_dilation, is_cross, offsets, is_transposed
        )

    def __repr__(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.kernel_stride}, dilation={self.kernel_dilation}"
