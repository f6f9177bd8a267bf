"""MinkowskiEngine, on the CPU."""

from __future__ import annotations

from typing import Any

import MinkowskiEngine as me
import numpy as np
import torch
from MinkowskiEngine.modules.resnet_block import BasicBlock
from scene import DATA, Peer, Run
from torch import nn

# The channels of MinkUNet14A: of its stem, and then of each stage.
WIDTHS = [32, 32, 64, 128, 256, 128, 128, 96, 96]
CLASSES = 20


def coordinates(name: str) -> Any:
    return torch.tensor(np.pad(DATA[name], ((0, 0), (1, 0))))


def sparse_conv() -> Run:
    coords = coordinates("voxels")
    features = torch.randn(len(coords), 64, requires_grad=True)
    conv = me.MinkowskiConvolution(64, 64, kernel_size=3, dimension=3)
    return lambda: conv(me.SparseTensor(features, coords)).F.square().mean().backward()


def unit(kind: Any, channels: int, outputs: int, size: int, stride: int) -> Any:
    convolution = kind(channels, outputs, size, stride, dimension=3)
    return nn.Sequential(convolution, me.MinkowskiBatchNorm(outputs), me.MinkowskiReLU(inplace=True))


def block(channels: int, outputs: int) -> Any:
    shortcut = unit(me.MinkowskiConvolution, channels, outputs, 1, 1)[:2] if channels != outputs else None
    return BasicBlock(channels, outputs, downsample=shortcut, dimension=3)


def minkunet_step() -> Run:
    stages = list(zip(WIDTHS, WIDTHS[1:]))
    stem = unit(me.MinkowskiConvolution, 3, WIDTHS[0], 5, 1)
    down = [nn.Sequential(unit(me.MinkowskiConvolution, a, a, 2, 2), block(a, b)) for a, b in stages[:4]]
    up = [unit(me.MinkowskiConvolutionTranspose, a, b, 2, 2) for a, b in stages[4:]]
    joins = [block(b + skipped, b) for b, skipped in zip(WIDTHS[5:], WIDTHS[3::-1])]
    head = me.MinkowskiConvolution(WIDTHS[-1], CLASSES, 1, bias=True, dimension=3)
    adam = torch.optim.Adam(nn.ModuleList([stem, *down, *up, *joins, head]).parameters(), 1e-3)
    coords = coordinates("scan")
    features, labels = torch.randn(len(coords), 3), coords[:, 1].long() % CLASSES

    def step() -> None:
        adam.zero_grad()
        seen = [stem(me.SparseTensor(features, coords))]
        for stage in down:
            seen.append(stage(seen[-1]))
        x = seen.pop()
        for stage, join in zip(up, joins):
            x = join(me.cat(stage(x), seen.pop()))
        nn.functional.cross_entropy(head(x).F, labels).backward()
        adam.step()

    return step


PEERS: list[Peer] = [(setup.__name__, "minkowskiengine", setup) for setup in [sparse_conv, minkunet_step]]
