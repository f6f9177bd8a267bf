"""Residual blocks with squeeze-and-excitation (Hu et al., 2018)."""

from torch import nn

from ..kernels import PerAxis
from ..pointwise import MinkowskiLinear, MinkowskiReLU, MinkowskiSigmoid
from ..pooling import MinkowskiBroadcastMultiplication, MinkowskiGlobalAvgPooling
from ..tensors import SparseTensor
from .resnet_block import BasicBlock, Bottleneck


class SELayer(nn.Module):
    """Scales each channel by a gate from 0 to 1, which it computes from the channels' means in that batch
    element.
    """

    def __init__(self, channel: int, reduction: int = 16, D: int = -1) -> None:
        super().__init__()
        squeeze, excite = (
            MinkowskiLinear(channel, channel // reduction),
            MinkowskiLinear(channel // reduction, channel),
        )
        self.fc = nn.Sequential(squeeze, MinkowskiReLU(inplace=True), excite, MinkowskiSigmoid())
        self.pooling = MinkowskiGlobalAvgPooling()
        self.broadcast_mul = MinkowskiBroadcastMultiplication()

    def forward(self, x: SparseTensor) -> SparseTensor:
        gates = self.fc(self.pooling(x))
        return self.broadcast_mul(x, gates)


class SEBasicBlock(BasicBlock):
    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        downsample: nn.Module | None = None,
        reduction: int = 16,
        D: int = -1,
    ) -> None:
        super().__init__(inplanes, planes, stride, dilation, downsample, dimension=D)
        self.se = SELayer(planes, reduction)

    def _residual(self, x: SparseTensor) -> SparseTensor:
        return self.se(super()._residual(x))


class SEBottleneck(Bottleneck):
    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        downsample: nn.Module | None = None,
        D: int = 3,
        reduction: int = 16,
    ) -> None:
        super().__init__(inplanes, planes, stride, dilation, downsample, dimension=D)
        self.se = SELayer(planes * self.expansion, reduction)

    def _residual(self, x: SparseTensor) -> SparseTensor:
        return self.se(super()._residual(x))
