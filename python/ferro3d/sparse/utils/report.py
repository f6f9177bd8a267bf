"""A table of a network's layers."""

from typing import Any

import torch


def summary(model: torch.nn.Module, summary_input: Any) -> tuple[int, int]:
    """Prints the output shape and the parameters of each layer.

    It gives their total, and how many are trainable.
    """
    lines = [f"{'Layer':<44}{'Output shape':<24}Parameters"]

    def record(layer: torch.nn.Module, inputs: object, output: object) -> None:
        count = sum(parameter.numel() for parameter in layer.parameters())
        lines.append(f"{type(layer).__name__:<44}{list(getattr(output, 'shape', []))!s:<24}{count:,}")

    hooks = [layer.register_forward_hook(record) for layer in model.modules() if not list(layer.children())]
    try:
        model(summary_input)
    finally:
        for hook in hooks:
            hook.remove()

    total = sum(parameter.numel() for parameter in model.parameters())
    trainable = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    print("\n".join([*lines, f"{total:,} parameters, of which {trainable:,} are trainable"]))
    return total, trainable
