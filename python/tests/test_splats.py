"""`rasterization`, against the cases that were recorded from gsplat, and files of splats."""

import json
import math
import struct
from pathlib import Path

import ferro3d
import numpy as np
import pytest
import torch
from torch.testing import assert_close

CASES = sorted((Path(__file__).parent / "splat_cases").glob("rasterize_gaussians.*"))
NAMES = ("means", "quats", "scales", "opacities", "colors", "viewmats", "Ks")


def read_case(path, device):
    data = bytearray(path.read_bytes())
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    args = json.loads(header.pop("__metadata__")["args"])
    types = {"F32": torch.float32, "BOOL": torch.bool}
    tensors = {}
    for name, entry in header.items():
        count, offset = math.prod(entry["shape"]), start + entry["data_offsets"][0]
        values = torch.frombuffer(data, dtype=types[entry["dtype"]], count=count, offset=offset)
        tensors[name] = values.view(entry["shape"]).clone().to(device)
    inputs = {name[3:]: value.requires_grad_() for name, value in tensors.items() if name.startswith("in.")}
    return inputs, args, tensors


@pytest.mark.parametrize("packed", [False, True])
def test_it_gives_the_recorded_images_and_gradients(device, packed):
    assert len(CASES) == 6
    for path in CASES:
        inputs, args, want = read_case(path, device)
        images, alphas, _ = ferro3d.rasterization(**inputs, **args, packed=packed)
        got = {"colors": images[..., :-1], "depths": images[..., -1:], "alphas": alphas}
        for name, value in got.items():
            mask = want[f"mask.out.{name}"]
            assert_close(value[mask], want[f"out.{name}"][mask], atol=2e-5, rtol=2e-4)

        sum((value * want[f"cot.{name}"]).sum() for name, value in got.items()).backward()
        for name in (name for name in inputs if f"grad.{name}" in want):
            mask = want.get(f"mask.grad.{name}", ...)
            expected = want[f"grad.{name}"][mask]
            assert_close(
                inputs[name].grad[mask], expected, atol=2e-3 * expected.abs().mean().item(), rtol=2e-3
            )


def test_meta_has_what_strategies_read(device):
    inputs, args, _ = read_case(next(path for path in CASES if "clipped" in path.name), device)
    metas = []
    for packed in (False, True):
        images, _, meta = ferro3d.rasterization(**inputs, **args, packed=packed, absgrad=True)
        meta["means2d"].retain_grad()
        images[..., :3].square().sum().backward()
        assert meta["means2d"].grad.abs().sum() > 0
        assert (meta["means2d"].absgrad >= meta["means2d"].grad.abs() * 0.999).all()
        metas.append(meta)

    whole, packed = metas
    assert whole["radii"].dtype == torch.int32 and whole["gaussian_ids"] is None
    assert whole["radii"].shape == (whole["n_cameras"], len(inputs["means"]), 2)
    seen = packed["camera_ids"], packed["gaussian_ids"]
    assert 0 < len(seen[0]) == (whole["radii"] > 0).all(-1).sum() < whole["depths"].numel()
    assert_close(packed["means2d"].grad, whole["means2d"].grad[seen])
    assert_close(packed["means2d"].absgrad, whole["means2d"].absgrad[seen])


def test_batches_modes_and_colours_for_each_camera(device):
    inputs, args, _ = read_case(next(path for path in CASES if "sh3" in path.name), device)
    scene = [inputs[name].detach() for name in NAMES]
    size = args["width"], args["height"]
    both = ferro3d.rasterization(*scene, *size, sh_degree=2, render_mode="RGB+ED")[0]
    assert_close(ferro3d.rasterization(*scene, *size, sh_degree=2, render_mode="ED")[0], both[..., 3:])

    batch = [torch.stack([tensor, tensor]) for tensor in scene]
    batch[3][0] = 0
    batch[4] = batch[4][:, None, :, :10].expand(-1, len(both), -1, -1, -1)
    images = ferro3d.rasterization(*batch, *size, sh_degree=2)[0]
    assert images[0].abs().max() == 0
    assert_close(images[1], both[..., :3])

    nothing = [tensor[:0] for tensor in scene[:5]]
    assert ferro3d.rasterization(*nothing, *scene[5:], *size, sh_degree=2)[1].max() == 0


def test_splats_are_trained_saved_and_loaded(tmp_path):
    viewmats, Ks = torch.eye(4)[None], torch.tensor([[[16.0, 0, 8], [0, 16, 8], [0, 0, 1]]])
    target = torch.tensor([1.0, 0.5, 0.0]).expand(1, 16, 16, 3)
    means = torch.randn(50, 3) + torch.tensor([0.0, 0.0, 5.0])
    quats, log_scales = torch.randn(50, 4), torch.full((50, 3), -1.0)
    logits, colors = torch.zeros(50), torch.zeros(50, 4, 3)
    optimizer = torch.optim.Adam(
        [p.requires_grad_() for p in (means, quats, log_scales, logits, colors)], 0.02
    )

    def draw(*arrays):
        return ferro3d.rasterization(
            *arrays, viewmats, Ks, 16, 16, sh_degree=1, rasterize_mode="antialiased"
        )[0]

    losses = []
    for _ in range(10):
        loss = (draw(means, quats, log_scales.exp(), logits.sigmoid(), colors) - target).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]

    arrays = means, quats, log_scales.exp(), logits.sigmoid(), colors
    trained = ferro3d.Gaussians(**dict(zip(NAMES[:5], arrays, strict=True)), antialiased=True)
    assert ferro3d.save(tmp_path / "scene.ply", trained) == []
    # A plain model carries the splats too, as its properties.
    assert ferro3d.save(tmp_path / "copy.ply", ferro3d.load(tmp_path / "scene.ply")) == []
    shown = ferro3d.picture(trained, 16, up="-y", device="cpu")
    assert shown[..., 3].any()
    for path in [tmp_path / "scene.ply", tmp_path / "copy.ply"]:
        loaded = ferro3d.load_gaussians(path)
        assert loaded.antialiased
        redrawn = draw(*(torch.from_numpy(getattr(loaded, name)) for name in NAMES[:5]))
        assert_close(redrawn, draw(*arrays), atol=1e-4, rtol=0)
        np.testing.assert_allclose(ferro3d.picture(path, 16, up="-y", device="cpu"), shown, atol=1e-3)

    ferro3d.save(tmp_path / "cloud.ply", ferro3d.Model(means))
    with pytest.raises(ValueError, match=r"cloud\.ply"):
        ferro3d.load_gaussians(tmp_path / "cloud.ply")


def test_what_is_wrong_or_unsupported_is_named():
    inputs, args, _ = read_case(CASES[0], "cpu")
    for error, name, value in [
        (ValueError, "quats", torch.zeros(3, 4)),
        (ValueError, "backgrounds", torch.zeros(7)),
        (ValueError, "render_mode", "RGBA"),
        (TypeError, "scales", [1.0]),
        (TypeError, "colour", 1),
        (NotImplementedError, "with_ut", True),
        (NotImplementedError, "camera_model", "fisheye"),
    ]:
        with pytest.raises(error, match=name):
            ferro3d.rasterization(**(inputs | args | {name: value}))
