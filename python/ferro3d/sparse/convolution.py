"""Convolutions, and the base of all layers that slide a window over voxels."""

import abc
import math
from typing import TypeAlias

import torch

from .._torch import call
from .enums import ConvolutionMode
from .kernels import KernelGenerator, PerAxis
from .manager import CoordinateMapKey
from .tensors import SparseTensor, on

# The voxels that a result is to lie on.
Target: TypeAlias = SparseTensor | CoordinateMapKey | torch.Tensor | None


class MinkowskiModuleBase(torch.nn.Module):
    pass


class MinkowskiNetwork(torch.nn.Module, abc.ABC):
    def __init__(self, D: int) -> None:
        super().__init__()
        self.D = D

    @abc.abstractmethod
    def forward(self, x: SparseTensor) -> object: ...


class WindowLayer(MinkowskiModuleBase):
    def __init__(self, kernel_generator: KernelGenerator, is_transpose: bool) -> None:
        super().__init__()
        self.kernel_generator = kernel_generator
        self.is_transpose = is_transpose
        self.dimension = kernel_generator.dimension

    def _target(self, input: SparseTensor, coordinates: Target) -> CoordinateMapKey:
        if not isinstance(input, SparseTensor) or self.dimension != input.D:
            raise ValueError(f"input: expected a SparseTensor with {self.dimension} spatial axes")
        manager, kernel = input.coordinate_manager, self.kernel_generator
        if coordinates is None:
            return manager.after(input.coordinate_key, kernel, self.is_transpose)
        if isinstance(coordinates, CoordinateMapKey):
            return coordinates
        if isinstance(coordinates, SparseTensor):
            if coordinates.coordinate_manager is not manager:
                raise ValueError("coordinates: must share the coordinate_manager of the input")
            return coordinates.coordinate_key

        pairs = zip(input.tensor_stride, kernel.kernel_stride, strict=True)
        stride = [size // step if self.is_transpose else size * step for size, step in pairs]
        return manager.insert_and_map(coordinates.to(input.device), stride)[0]

    def _slide(
        self,
        method: str,
        input: SparseTensor,
        coordinates: Target,
        parameters: dict[str, torch.Tensor | None],
        *options: object,
    ) -> SparseTensor:
        """Runs a method of the input's voxels in the compiled module."""
        key = self._target(input, coordinates)
        manager = input.coordinate_manager
        window = manager.window(input.coordinate_key, key, self.kernel_generator, self.is_transpose)
        op = getattr(input.voxels.native, method)
        features = call(
            op, {"input": input.features, **parameters}, manager.sets[key].native, window, *options
        )[0]
        return on(manager, key, features)

    def extra_repr(self) -> str:
        return repr(self.kernel_generator)


class _WeightedLayer(WindowLayer):
    def __init__(
        self, kernel_generator: KernelGenerator, is_transpose: bool, shape: list[int], bias: bool
    ) -> None:
        """`shape` is that of the weights, whose last axis is the output channels."""
        super().__init__(kernel_generator, is_transpose)
        self.kernel = torch.nn.Parameter(torch.empty(shape))
        self.bias = torch.nn.Parameter(torch.empty(1, shape[-1])) if bias else None

    def _randomize(self, channels: int) -> None:
        bound = 1 / math.sqrt(channels * self.kernel_generator.kernel_volume)
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)


class MinkowskiConvolutionBase(_WeightedLayer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool,
        kernel_generator: KernelGenerator,
        is_transpose: bool,
    ) -> None:
        volume = kernel_generator.kernel_volume
        # A kernel of one offset that keeps its voxels is a matrix, in checkpoints too.
        is_matrix = volume == 1 and set(kernel_generator.kernel_stride) == {1}
        shape = [in_channels, out_channels] if is_matrix else [volume, in_channels, out_channels]
        super().__init__(kernel_generator, is_transpose, shape, bias)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.use_mm = is_matrix
        self.reset_parameters(is_transpose)

    def reset_parameters(self, is_transpose: bool = False) -> None:
        self._randomize(self.out_channels if is_transpose else self.in_channels)

    def forward(self, input: SparseTensor, coordinates: Target = None) -> SparseTensor:
        if self.use_mm and coordinates is None:
            product = input.features @ self.kernel
            return input.with_features(product if self.bias is None else product + self.bias)
        return self._slide("convolve", input, coordinates, {"kernel": self.kernel, "bias": self.bias})

    def extra_repr(self) -> str:
        return f"in={self.in_channels}, out={self.out_channels}, {self.kernel_generator}"


class _Convolution(MinkowskiConvolutionBase):
    IS_TRANSPOSE: bool

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        expand_coordinates: bool = False,
        convolution_mode: ConvolutionMode = ConvolutionMode.DEFAULT,
        dimension: int | None = None,
    ) -> None:
        kernel = kernel_generator or KernelGenerator(kernel_size, stride, dilation, dimension=dimension)
        kernel.expand_coordinates = expand_coordinates
        super().__init__(in_channels, out_channels, bias, kernel, self.IS_TRANSPOSE)


class MinkowskiConvolution(_Convolution):
    IS_TRANSPOSE = False


class MinkowskiConvolutionTranspose(_Convolution):
    IS_TRANSPOSE = True


class MinkowskiGenerativeConvolutionTranspose(MinkowskiConvolutionBase):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        convolution_mode: ConvolutionMode = ConvolutionMode.DEFAULT,
        dimension: int | None = None,
    ) -> None:
        kernel = kernel_generator or KernelGenerator(kernel_size, stride, dilation, dimension=dimension)
        kernel.expand_coordinates = True
        super().__init__(in_channels, out_channels, bias, kernel, is_transpose=True)


class MinkowskiChannelwiseConvolution(_WeightedLayer):
    def __init__(
        self,
        in_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        dimension: int = -1,
    ) -> None:
        kernel = kernel_generator or KernelGenerator(kernel_size, stride, dilation, dimension=dimension)
        super().__init__(kernel, False, [kernel.kernel_volume, in_channels], bias)
        self.in_channels = in_channels
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self._randomize(self.in_channels)

    def forward(self, input: SparseTensor, coords: Target = None) -> SparseTensor:
        return self._slide("convolve_channelwise", input, coords, {"kernel": self.kernel, "bias": self.bias})
