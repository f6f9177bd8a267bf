"""The residual blocks of He et al. (2016)."""

from torch import nn

from ..convolution import MinkowskiConvolution
from ..kernels import PerAxis
from ..normalization import MinkowskiBatchNorm
from ..pointwise import MinkowskiReLU
from ..tensors import SparseTensor


class _Block(nn.Module):
    """Convolutions `conv1`, `conv2` and so on, each with batch norm, added to the input."""

    expansion: int

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        downsample: nn.Module | None = None,
        bn_momentum: float = 0.1,
        dimension: int = -1,
    ) -> None:
        super().__init__()
        steps = self._steps(planes, stride)
        for number, (channels, size, step) in enumerate(steps, 1):
            convolution = MinkowskiConvolution(inplanes, channels, size, step, dilation, dimension=dimension)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"norm{number}", MinkowskiBatchNorm(channels, momentum=bn_momentum))
            inplanes = channels
        self.depth = len(steps)
        self.relu = MinkowskiReLU(inplace=True)
        self.downsample = downsample

    def _steps(self, planes: int, stride: PerAxis) -> list[tuple[int, int, PerAxis]]:
        """The output channels, the kernel size and the stride of each convolution."""
        raise NotImplementedError

    def _residual(self, x: SparseTensor) -> SparseTensor:
        for number in range(1, self.depth + 1):
            x = x if number == 1 else self.relu(x)
            x = getattr(self, f"norm{number}")(getattr(self, f"conv{number}")(x))
        return x

    def forward(self, x: SparseTensor) -> SparseTensor:
        result = self._residual(x)
        result += x if self.downsample is None else self.downsample(x)
        return self.relu(result)


class BasicBlock(_Block):
    expansion = 1

    def _steps(self, planes: int, stride: PerAxis) -> list[tuple[int, int, PerAxis]]:
        return [(planes, 3, stride), (planes, 3, 1)]


class Bottleneck(_Block):
    expansion = 4

    def _steps(self, planes: int, stride: PerAxis) -> list[tuple[int, int, PerAxis]]:
        return [(planes, 1, 1), (planes, 3, stride), (planes * self.expansion, 1, 1)]
