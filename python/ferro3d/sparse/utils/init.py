"""Initial weights."""

import math

import torch


def kaiming_normal_(
    tensor: torch.Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> torch.Tensor:
    """He's initialisation for weights `[K, in, out]`.

    As in MinkowskiEngine, a matrix counts as `[out, in]`.
    """
    if tensor.dim() not in (2, 3):
        raise ValueError(f"tensor: expected 2 or 3 axes, got shape {list(tensor.shape)}")
    volume, inputs, outputs = tensor.shape if tensor.dim() == 3 else (1, *reversed(tensor.shape))
    fans = {"fan_in": volume * inputs, "fan_out": volume * outputs}
    if mode.lower() not in fans:
        raise ValueError(f"mode: expected fan_in or fan_out, got {mode!r}")
    gain = torch.nn.init.calculate_gain(nonlinearity, a)
    return torch.nn.init.normal_(tensor, 0, gain / math.sqrt(fans[mode.lower()]))
