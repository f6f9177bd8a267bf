"""Passes torch tensors to the library and back, and joins its backward pass to torch's autograd.

Contiguous `float32` and `int32` tensors cross without a copy. Results come from torch's allocator, and CUDA
work runs on torch's current stream.
"""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from . import _native
from ._bridge import Op

Inputs = Mapping[str, Tensor | None]

_CPU = torch.device("cpu")
_INDICES = torch.iinfo(torch.int32)
# torch 2.0 cannot say whether a graph is kept, so there a history lasts as long as its results do.
_keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)


@functools.cache
def _open(device: torch.device) -> _native.Device:
    empty = functools.partial(torch.empty, dtype=torch.float32, device=device)
    return _native.Device.of_torch(device.index if device.type == "cuda" else None, empty)


def _enter(device: torch.device) -> _native.Device:
    """The library's device for a CPU or CUDA device, set to torch's current stream."""
    opened = _open(device)
    if device != _CPU:
        stream = torch.cuda.current_stream(device).cuda_stream
        opened.follow_torch(stream, torch.are_deterministic_algorithms_enabled())
    return opened


def _is_autocast(device: torch.device) -> bool:
    try:
        return torch.is_autocast_enabled(device.type)
    except TypeError:
        # Before torch 2.4, each kind of device had a function of its own.
        return torch.is_autocast_cpu_enabled() if device.type == "cpu" else torch.is_autocast_enabled()


def _ready(name: str, tensor: Tensor) -> Tensor:
    """The tensor as the kernels read it. The conversions are torch's own, so gradients flow back."""
    if tensor.layout is not torch.strided or tensor.dtype.is_complex:
        kind = f"{tensor.dtype} in {tensor.layout}"
        raise TypeError(f"{name}: expected a dense tensor of real numbers, got {kind}")
    if tensor.dtype is torch.int64:
        # An index beyond 32 bits must fail its range check, and not wrap around.
        tensor = tensor.clamp(_INDICES.min, _INDICES.max)
    if tensor.dtype is not torch.float32:
        tensor = tensor.float() if tensor.dtype.is_floating_point else tensor.int()
    return (tensor.resolve_neg() if tensor.is_neg() else tensor).contiguous()


class _Placement:
    """Where an op runs, and the device and the type in which the caller expects its results."""

    def __init__(self, inputs: Inputs, device: torch.device | None) -> None:
        float_type = None
        for name, tensor in inputs.items():
            if tensor is None:
                continue
            if not isinstance(tensor, Tensor):
                raise TypeError(f"{name}: expected a tensor, got {type(tensor).__name__}")
            if device is None:
                device = tensor.device
            elif tensor.device != device:
                raise ValueError(f"{name}: is on {tensor.device}, but the other arguments are on {device}")
            if tensor.dtype is not float_type and tensor.dtype.is_floating_point:
                float_type = torch.promote_types(float_type, tensor.dtype) if float_type else tensor.dtype

        self.home = device or _CPU
        self.device = self.home if self.home == _CPU or self.home.type == "cuda" else _CPU
        self.float_type = float_type or torch.float32
        # Under autocast, torch gives `float32` from the ops that need its range, such as distances and sums.
        if self.float_type in (torch.float16, torch.bfloat16) and _is_autocast(self.home):
            self.float_type = torch.float32

    def prepare(self, inputs: Inputs) -> list[Tensor | None]:
        if self.device is not self.home:
            inputs = {name: None if tensor is None else tensor.cpu() for name, tensor in inputs.items()}
        return [None if tensor is None else _ready(name, tensor) for name, tensor in inputs.items()]

    def deliver(self, results: Sequence[Any]) -> tuple[Any, ...]:
        if self.device is self.home and self.float_type is torch.float32:
            return tuple(results)
        return tuple(map(self._converted, results))

    def _converted(self, result: Any) -> Any:
        if not isinstance(result, Tensor):
            return result
        return result.to(self.home, self.float_type if result.is_floating_point() else result.dtype)


def _borrow(tensor: Tensor | None, device: _native.Device, is_tracked: bool = False) -> _native.Array | None:
    return None if tensor is None else _native.borrow(to_dlpack(tensor), device, is_tracked)


def _export(result: Any, device: torch.device) -> Any:
    """Turns an array of the library into a tensor, with `int64` for indices. Other values pass through."""
    if not isinstance(result, _native.Array):
        return result
    exported = result.export()
    tensor, shape = exported.tensor, exported.shape
    if tensor is None or 0 in shape:
        # The result is empty, or is on the host in memory of the library's own.
        tensor = torch.empty(
            shape, dtype=torch.int32 if exported.is_integer else torch.float32, device=device
        )
        ctypes.memmove(tensor.data_ptr(), exported.address, 4 * tensor.numel())
    elif exported.is_integer:
        tensor = tensor.view(torch.int32).view(shape)
    else:
        # The flat tensor has as many values already. A view of it could not be edited in place.
        tensor.resize_(shape)
    return tensor.long() if exported.is_integer else tensor


def _pullback(arrays: Sequence[Any], results: Sequence[Any]) -> _native.Pullback:
    return _native.Pullback(
        *([item for item in items if isinstance(item, _native.Array)] for items in (arrays, results))
    )


class _Differentiable(torch.autograd.Function):
    """Serves every op: it runs on the library's tape, through which the backward pass pulls the gradients."""

    @staticmethod
    def forward(
        ctx: Any, op: Op, options: tuple[object, ...], device: torch.device, *tensors: Tensor | None
    ) -> Any:
        opened = _enter(device)
        # Detached tensors keep these very storages, even if the caller gives the inputs others.
        held = [None if tensor is None else tensor.detach() for tensor in tensors]
        needs = ctx.needs_input_grad[3:]
        arrays = [_borrow(tensor, opened, is_tracked) for tensor, is_tracked in zip(held, needs, strict=True)]
        results = op(*arrays, *options)

        ctx.pullback = _pullback(arrays, results)
        ctx.device = device
        ctx.is_given = [tensor is not None for tensor in tensors]
        ctx.is_array = [isinstance(result, _native.Array) for result in results]
        ctx.borrowed = [(tensor, tensor.data_ptr()) for tensor in held if tensor is not None]
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(_export(result, device) for result in results)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        # Reading the saved tensors makes torch check that none was edited in place, or freed by an earlier
        # pass.
        _ = ctx.saved_tensors
        if any(tensor.data_ptr() != address for tensor, address in ctx.borrowed):
            raise RuntimeError(
                "the storage of an input was resized between the forward and the backward pass"
            )

        of_arrays = [
            cotangent for cotangent, is_array in zip(cotangents, ctx.is_array, strict=True) if is_array
        ]
        gradients = iter(_run(ctx.pullback, of_arrays, ctx.device))
        if not _keeps_graph():
            ctx.pullback = ctx.borrowed = None
        return None, None, None, *(next(gradients) if is_given else None for is_given in ctx.is_given)


def _run(
    pullback: _native.Pullback, cotangents: Sequence[Tensor | None], device: torch.device
) -> list[Tensor | None]:
    opened = _enter(device)
    ready = [None if tensor is None else _ready("gradient", tensor.to(device)) for tensor in cotangents]
    return [
        _export(gradient, device) for gradient in pullback.run([_borrow(tensor, opened) for tensor in ready])
    ]


def as_tensors(inputs: Mapping[str, Any], like: Tensor) -> Inputs:
    """Makes tensors of the inputs that are lists or NumPy arrays, on the device of `like`."""
    converted = {}
    for name, value in inputs.items():
        if not isinstance(value, Tensor):
            value = torch.as_tensor(value, device=like.device)
            # NumPy's doubles must not widen the results.
            value = value.float() if value.dtype == torch.float64 else value
        converted[name] = value
    return converted


def call(op: Op, inputs: Inputs, *options: object, device: torch.device | None = None) -> tuple[Any, ...]:
    """Runs an op, with gradients if torch wants any. `device` is needed only if there is no input."""
    placement = _Placement(inputs, device)
    tensors = placement.prepare(inputs)
    if torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors):
        return placement.deliver(_Differentiable.apply(op, options, placement.device, *tensors))

    opened = _enter(placement.device)
    results = op(*[_borrow(tensor, opened) for tensor in tensors], *options)
    return placement.deliver([_export(result, placement.device) for result in results])


def pull_back(
    op: Op,
    variables: Mapping[str, Tensor],
    constants: Mapping[str, Tensor],
    cotangents: Sequence[Tensor],
    *options: object,
) -> tuple[Tensor, ...]:
    """Runs an op on the variables and then the constants, and gives each variable's gradient for the
    cotangents.
    """
    placement = _Placement({**variables, **constants}, None)
    opened = _enter(placement.device)
    with torch.no_grad():
        tracked = [_borrow(tensor, opened, is_tracked=True) for tensor in placement.prepare(variables)]
        fixed = [_borrow(tensor, opened) for tensor in placement.prepare(constants)]
        gradients = _run(_pullback(tracked, op(*tracked, *fixed, *options)), cotangents, placement.device)
    pairs = zip(variables.values(), gradients, strict=True)
    return tuple(
        torch.zeros_like(variable) if grad is None else grad.to(variable) for variable, grad in pairs
    )
