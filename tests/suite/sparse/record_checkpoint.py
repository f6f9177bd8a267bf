"""Record checkpoint.safetensors: networks' variables, and their results in MinkowskiEngine 0.5.4."""

from pathlib import Path

import MinkowskiEngine as ME
import torch
from MinkowskiEngine.modules.resnet_block import BasicBlock
from safetensors.torch import save_file
from torch import nn

STEM, PLANES, LAYERS = 2, [3, 3, 4, 3, 2, 3, 2, 2], [1, 2, 1, 1, 1, 1, 1, 1]


def blocks(stage, channels):
    planes = PLANES[stage]
    shortcut = [ME.MinkowskiConvolution(channels, planes, 1, dimension=3), ME.MinkowskiBatchNorm(planes)]
    downsample = nn.Sequential(*shortcut) if channels != planes else None
    rest = [BasicBlock(planes, planes, dimension=3) for _ in range(1, LAYERS[stage])]
    return nn.Sequential(BasicBlock(channels, planes, downsample=downsample, dimension=3), *rest)


def unet(x):
    """The variables under the names of MinkowskiEngine's example, and a function that runs them."""
    widths, net = [STEM, *PLANES], nn.ModuleDict()
    units = [("conv0p1s1", "bn0", ME.MinkowskiConvolution(x.F.shape[1], STEM, 5, dimension=3))]
    for stage, channels in enumerate(widths[:-1]):
        if stage < 4:
            layer = ME.MinkowskiConvolution(channels, channels, 2, 2, dimension=3)
            units.append((f"conv{stage + 1}p{2**stage}s2", f"bn{stage + 1}", layer))
        else:
            layer = ME.MinkowskiConvolutionTranspose(channels, PLANES[stage], 2, 2, dimension=3)
            units.append((f"convtr{stage}p{2 ** (8 - stage)}s2", f"bntr{stage}", layer))
            channels = PLANES[stage] + widths[7 - stage]
        net[f"block{stage + 1}"] = blocks(stage, channels)
    for name, norm, layer in units:
        net[name], net[norm] = layer, ME.MinkowskiBatchNorm(layer.out_channels)
    net["final"] = ME.MinkowskiConvolution(PLANES[-1], 5, 1, bias=True, dimension=3)

    def run():
        y, seen = x, []
        for index, (name, norm, _) in enumerate(units):
            y = ME.MinkowskiReLU()(net[norm](net[name](y)))
            y = ME.cat(y, seen[8 - index]) if index > 4 else y
            y = net[f"block{index}"](y) if index else y
            seen.append(y)
        return net["final"](y)

    return net, run


def in_order(y):
    return y.F[sorted(range(len(y.C)), key=y.C.tolist().__getitem__)].detach()


def main():
    torch.manual_seed(0)
    coords = torch.cat([torch.randint(0, 2, (400, 1)), torch.randint(-3, 3, (400, 3))], 1)
    coords = torch.cat([coords, coords * torch.tensor([1, 7, 7, 7])]).unique(dim=0).int()
    x = ME.SparseTensor(torch.randn(len(coords), 3), coords)
    net, run = unet(x)
    others = nn.Sequential(
        ME.MinkowskiChannelwiseConvolution(3, 3, bias=True, dimension=3),
        ME.MinkowskiLinear(3, 4),
        ME.MinkowskiInstanceNorm(4),
        ME.MinkowskiConvolution(4, 2, 1, 2, dimension=3),
        ME.MinkowskiPoolingTranspose(2, 2, dimension=3),
    )
    whole = nn.ModuleDict({"unet": net, "others": others})
    for name, variable in whole.named_parameters():
        variable.data += 0.3 * torch.randn(variable.shape) + 0.5 * name.endswith("bn.bias")
    for _ in range(30):
        run()
    tensors = {name: value.clone() for name, value in whole.state_dict().items()}
    tensors |= {"coords": coords, "feats": x.F, "out.others": in_order(others(x))}
    for name, train in [("out.eval", False), ("out.train", True)]:
        net.train(train)
        tensors[name] = in_order(run())
    save_file(tensors, Path(__file__).with_name("checkpoint.safetensors"))


if __name__ == "__main__":
    main()
