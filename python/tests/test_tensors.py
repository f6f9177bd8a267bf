"""An op must behave as any of torch's does, whatever the type and the layout of its inputs."""

import os
import signal
import threading
import weakref

import ferro3d
import numpy as np
import pytest
import torch
from ferro3d import _native, _torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def slow_chamfer(x, y):
    squares = (x[:, :, None] - y[:, None]).square().sum(-1)
    return squares.amin(2).mean() + squares.amin(1).mean()


def clouds(device, dtype=torch.float32):
    return [torch.rand(2, count, 3, device=device).to(dtype).requires_grad_() for count in (40, 30)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_results_and_gradients_have_the_type_of_the_inputs(device, dtype):
    x, y = clouds(device, dtype)
    got, want = ferro3d.chamfer(x, y), slow_chamfer(x.float(), y.float()).to(dtype)
    tolerance = {"rtol": 1e-5, "atol": 1e-7} if dtype == torch.float64 else {}
    assert_close(got, want, **tolerance)
    assert_close(torch.autograd.grad(got, [x, y]), torch.autograd.grad(want, [x, y]), **tolerance)


def test_strided_and_expanded_inputs(device):
    base = torch.rand(3, 60, 2, device=device, requires_grad=True)
    x, y = base.permute(2, 1, 0)[:, 1::2], base.permute(2, 1, 0)[:1, ::3].expand(2, -1, -1)
    got, want = ferro3d.chamfer(x, y), slow_chamfer(x, y)
    assert_close(got, want)
    assert_close(torch.autograd.grad(got, base), torch.autograd.grad(want, base))


def test_inputs_are_read_in_place_and_results_are_torchs_own(device):
    seen = []
    x = torch.rand(1, 5000, 3, device=device)

    def overwriting(points):
        x.zero_()
        seen.append(_native.knn(points, points, [None, None], 2, 2))
        return seen[0]

    dists, idx = _torch.call(overwriting, {"x": x})
    assert not dists.any() and idx.dtype == torch.int64
    assert dists.device == x.device
    # Only memory that torch allocated can be resized.
    dists.untyped_storage().resize_(2 * dists.untyped_storage().nbytes())


def test_an_op_that_returns_its_input_gives_a_copy(device):
    x = torch.ones(4, device=device)
    _torch.call(lambda values: (values,), {"x": x})[0].zero_()
    assert x.all()


def test_no_grad_inference_mode_and_autocast(device):
    x, y = clouds(device)
    for mode in [torch.no_grad, torch.inference_mode]:
        with mode():
            assert not ferro3d.chamfer(x, y).requires_grad

    layer = torch.nn.Linear(3, 3, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        moved = layer(x)
        loss = ferro3d.chamfer(moved, moved.flip(0))
    assert (moved.dtype, loss.dtype) == (torch.bfloat16, torch.float32)
    loss.backward()
    assert layer.weight.grad.any()


def test_results_can_be_edited_in_place_and_inputs_cannot(device):
    x, y = clouds(device)
    dists, _ = ferro3d.knn(x.repeat(1, 100, 1), y, 2)
    want = torch.autograd.grad(3 * dists.sum(), x, retain_graph=True)
    assert_close(torch.autograd.grad(dists.mul_(3).sum(), x), want)

    moved = x + 1
    loss = ferro3d.chamfer(moved, y)
    moved.mul_(2)
    with pytest.raises(RuntimeError, match="inplace operation"):
        loss.backward()

    moved = x + 1
    loss = ferro3d.chamfer(moved, y)
    moved.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="resized"):
        loss.backward()


def test_a_graph_runs_again_only_if_it_is_kept(device):
    x, y = clouds(device)
    loss = ferro3d.chamfer(x, y)
    first = torch.autograd.grad(loss, x, retain_graph=True)
    assert_close(torch.autograd.grad(loss, x), first)
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
    assert_close(torch.autograd.grad(checkpoint(ferro3d.chamfer, x, y, use_reentrant=False), x), first)


def test_a_result_does_not_keep_itself_alive(device):
    alive = weakref.ref(ferro3d.chamfer(*clouds(device)))
    assert alive() is None


def test_errors_name_the_argument(device):
    x, y = clouds(device)
    with pytest.raises(ValueError, match=r"p2.*dimensions"):
        ferro3d.knn(x, y[..., :2])
    with pytest.raises(ValueError, match="p1"):
        ferro3d.knn(x * torch.nan, y)
    with pytest.raises(TypeError, match="y: expected a dense tensor"):
        ferro3d.chamfer(x, y.to(torch.complex64))
    with pytest.raises(ValueError, match="y: is on meta"):
        ferro3d.chamfer(x, y.to("meta"))
    with pytest.raises(ValueError, match="faces"):
        ferro3d.silhouette(
            x[0], torch.tensor([[0, 1, 2**32 + 2]], device=device), np.eye(3)[None], np.ones((1, 3))
        )


def test_threads_share_the_library(device):
    x, y = clouds(device)
    results = []

    def work():
        results.extend(torch.autograd.grad(ferro3d.chamfer(x, y), x)[0] for _ in range(20))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(torch.stack(results), results[0].expand(80, -1, -1, -1))


def test_ctrl_c_stops_a_loop(device):
    x, y = clouds(device)
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        for _ in range(10**6):
            ferro3d.chamfer(x, y).backward()
    signal.signal(signal.SIGINT, previous)
    assert_close(ferro3d.chamfer(x, y), slow_chamfer(x, y))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="NOT RUN: torch sees no GPU")
def test_work_runs_on_the_current_stream():
    x, y = clouds("cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A kernel on any other stream would read `moved` before it is written.
        torch.cuda._sleep(10**8)
        moved = x + 1
        assert_close(ferro3d.chamfer(moved, y), slow_chamfer(moved, y))
