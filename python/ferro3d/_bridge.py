"""Runs an op of the compiled module on torch tensors or on NumPy arrays, whichever it is given.

An op takes its arrays first and its options after them, and returns a tuple.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

# A torch tensor, or anything that NumPy can make an array of.
Tensor = Any
Op = Callable[..., tuple[Any, ...]]


def is_torch(value: object) -> bool:
    # If torch has not been imported, nothing is a tensor.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def call(op: Op, inputs: Mapping[str, Tensor], *options: object) -> tuple[Any, ...]:
    """The results are tensors if any input is one. Errors call an input by its key."""
    tensors = [value for value in inputs.values() if is_torch(value)]
    if not tensors:
        return _adapter("_numpy").call(op, inputs, *options)

    adapter = _adapter("_torch")
    if len(tensors) < len(inputs):
        inputs = adapter.as_tensors(inputs, like=tensors[0])
    return adapter.call(op, inputs, *options)


def evaluate(op: Op, inputs: Mapping[str, Tensor], *options: object) -> tuple[Any, ...]:
    """As `call`, without gradients."""
    return call(
        op, {name: value.detach() if is_torch(value) else value for name, value in inputs.items()}, *options
    )


@functools.cache
def _adapter(name: str) -> ModuleType:
    """The module for NumPy or for torch, which is imported only when it is needed."""
    return importlib.import_module(f".{name}", __package__)
