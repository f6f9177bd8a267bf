"""Passes NumPy arrays to the library and back. Those that it can read as they are cross without a copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _native
from ._bridge import Op, is_torch

_CPU = _native.Device("cpu")
_INDICES = np.iinfo(np.int32)


def real_array(name: str, value: Any) -> np.ndarray:
    if is_torch(value):
        value = value.detach().cpu()
        # NumPy has no bfloat16.
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name}: expected real numbers, got {array.dtype}")
    return array


def borrow(name: str, value: Any) -> _native.Array:
    array = real_array(name, value)
    if array.dtype.kind != "f" and not np.can_cast(array.dtype, np.int32):
        # An index beyond 32 bits must fail its range check, and not wrap around.
        array = array.astype(np.float64).clip(_INDICES.min, _INDICES.max).astype(np.int32)

    # DLPack cannot say that an array is read-only, so such a one is copied.
    ready = np.require(array, np.float32 if array.dtype.kind == "f" else np.int32, ["C", "A", "W"])
    return _native.borrow(ready.__dlpack__(), _CPU, False)


class _Memory:
    """Shows NumPy the memory of a result, and keeps it alive."""

    def __init__(self, exported: _native.Exported) -> None:
        self.exported = exported
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(exported.shape),
            "typestr": np.dtype(np.int32 if exported.is_integer else np.float32).str,
            "data": (exported.address, False),
        }


def export(result: Any) -> Any:
    """Turns an array of the library into one of NumPy, with `int64` for indices.

    Other values pass through.
    """
    if not isinstance(result, _native.Array):
        return result
    array = np.asarray(_Memory(result.export()))
    return array.astype(np.int64) if array.dtype.kind == "i" else array


def call(op: Op, inputs: Mapping[str, Any], *options: object) -> tuple[Any, ...]:
    arrays = [borrow(name, value) for name, value in inputs.items()]
    return tuple(map(export, op(*arrays, *options)))
