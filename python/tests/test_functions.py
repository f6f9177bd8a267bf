"""ferro3d's own functions."""

import pickle

import ferro3d
import numpy as np
import pytest
import torch
from pytorch3d import renderer as p3d
from pytorch3d.structures import Meshes
from pytorch3d.utils import ico_sphere
from torch.testing import assert_close

SQUARE = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]]
FACES = [[0, 1, 2], [0, 2, 3]]


def test_numpy_arrays_of_any_layout():
    points = np.random.default_rng(0).random((3, 50)).T
    points.flags.writeable = False
    dists, idx = ferro3d.knn(points[:20], points, 3)
    squares = ((points[:20, None] - points) ** 2).sum(-1)
    np.testing.assert_array_equal(idx, squares.argsort(1)[:, :3])
    np.testing.assert_allclose(dists, np.sort(squares, 1)[:, :3], atol=1e-6)
    assert dists.flags.writeable and ferro3d.chamfer(points, points) == 0
    assert ferro3d.knn(np.zeros((0, 3)), points)[1].shape == (0, 1)
    assert ferro3d.knn(points[None, :20], points, 3)[1].shape == (1, 20, 3)


@pytest.mark.parametrize("extension", ["obj", "ply", "glb"])
def test_a_model_is_saved_loaded_and_drawn(tmp_path, extension):
    path = tmp_path / f"模型.{extension}"
    image = np.tile([1.0, 0.4, 0.0], (2, 2, 1))
    uvs = np.array(SQUARE)[:, :2] / 2 + 0.5
    square = ferro3d.Model(torch.tensor(SQUARE), FACES, verts_uvs=uvs, faces_uvs=FACES, maps=[image])
    assert ferro3d.save(path, square) == []

    model = pickle.loads(pickle.dumps(ferro3d.load(path)))
    np.testing.assert_array_equal(model.verts[model.faces], np.array(SQUARE)[FACES])
    np.testing.assert_array_equal(model.verts_uvs[model.faces_uvs], uvs[FACES])
    for subject in [path, model]:
        pixels = ferro3d.picture(subject, (16, 24), elev=0, azim=0, shader="unlit", device="cpu")
        assert pixels.shape == (16, 24, 4) and pixels[0, 0, 3] == 0
        np.testing.assert_allclose(pixels[8, 12], [1.0, 0.4, 0.0, 1.0], atol=1e-6)


def test_clouds_losses_and_bad_files(tmp_path):
    cloud = ferro3d.Model(SQUARE, colors=np.eye(4)[:, :3], normals=[[0.0, 0.0, 1.0]] * 4)
    ferro3d.save(tmp_path / "cloud.ply", cloud)
    loaded = ferro3d.load(tmp_path / "cloud.ply")
    assert loaded.faces is None
    np.testing.assert_array_equal([loaded.colors, loaded.normals], [cloud.colors, cloud.normals])
    assert ferro3d.save(tmp_path / "mesh.xyz", ferro3d.Model(SQUARE, FACES)) == ["not saved: faces"]

    with pytest.raises(FileNotFoundError, match=r"absent\.obj"):
        ferro3d.load(tmp_path / "absent.obj")
    (tmp_path / "bad.obj").write_text("v 0 0 0\nf 1 2 3\n")
    with pytest.raises(ValueError, match="line 2"):
        ferro3d.load(tmp_path / "bad.obj")
    with pytest.raises(ValueError, match="shader"):
        ferro3d.picture(cloud, shader="toon", device="cpu")


def test_properties_and_the_origin_survive_files_and_clean_ups(tmp_path):
    site = (500_000.0, 4_000_000.0, 100.0)
    verts = np.array([[9.0, 9.0, 9.0], *SQUARE]) * 1.01
    times = 1e9 + np.arange(5) / 8
    properties = {"vertex_properties": {"time": torch.tensor(times)}, "face_properties": {"label": [7, 8]}}
    survey = ferro3d.Model(verts, np.array(FACES) + 1, origin=site, **properties)
    survey.note = "An attribute of the caller's own is ignored."
    assert ferro3d.save(tmp_path / "survey.ply", survey) == []
    assert "origin" in ferro3d.load(tmp_path / "survey.ply").warnings[0]
    assert ferro3d.load(tmp_path / "survey.ply", origin=np.array(site)).origin == site

    loaded = ferro3d.load(tmp_path / "survey.ply", origin="auto")
    ferro3d.save(tmp_path / "half.ply", ferro3d.keep_faces(loaded, [False, True]).model)
    half = ferro3d.load(tmp_path / "half.ply", origin=site)
    np.testing.assert_allclose(half.verts[half.faces[0]], verts[[1, 3, 4]], atol=1e-5)
    np.testing.assert_array_equal(half.vertex_properties["time"][half.faces[0]], times[[1, 3, 4]])
    assert half.face_properties["label"].tolist() == [8]

    with pytest.raises(ValueError, match="origin"):
        ferro3d.load(tmp_path / "half.ply", origin="far")
    half.vertex_properties["time"] = times
    with pytest.raises(ValueError, match="time"):
        ferro3d.save(tmp_path / "half.ply", half)


@pytest.mark.parametrize("option", ["", "-clamp on "])
def test_a_lost_wrap_mode_is_reported(tmp_path, option):
    uvs = np.array(SQUARE)[:, :2] * 2
    image = np.random.default_rng(0).random((4, 4, 3))
    ferro3d.save(
        tmp_path / "tile.obj", ferro3d.Model(SQUARE, FACES, verts_uvs=uvs, faces_uvs=FACES, maps=[image])
    )
    [library] = tmp_path.glob("*.mtl")
    library.write_text(library.read_text().replace("map_Kd ", f"map_Kd {option}"))
    assert any("wrap" in warning for warning in ferro3d.load(tmp_path / "tile.obj").warnings) == bool(option)


def test_a_picture_turns_the_up_axis():
    floor = ferro3d.Model(SQUARE, FACES)
    options = {"elev": 80, "azim": 0, "shader": "silhouette", "device": "cpu"}
    from_above, edge_on = (ferro3d.picture(floor, 32, up=up, **options)[..., 3].sum() for up in "zy")
    assert from_above > 2 * edge_on
    with pytest.raises(ValueError, match="up"):
        ferro3d.picture(floor, up="w", device="cpu")


def scene(device):
    sphere = ico_sphere(1, device)
    R, T = p3d.look_at_view_transform(3.0, 20.0, [10.0, 70.0], device=device)
    return sphere.verts_packed().requires_grad_(), sphere.faces_packed(), R, T.requires_grad_()


def fragments_of(verts, faces, R, T, **settings):
    cameras = p3d.FoVPerspectiveCameras(R=R, T=T, device=verts.device)
    rasterizer = p3d.MeshRasterizer(cameras, p3d.RasterizationSettings((24, 32), **settings))
    return rasterizer(Meshes([verts], [faces]).extend(len(R)))


def test_the_silhouette_is_that_of_the_soft_shader(device):
    verts, faces, R, T = scene(device)
    sigma = 1e-3
    fragments = fragments_of(verts, faces, R, T, faces_per_pixel=80, blur_radius=np.log(1e4 - 1) * sigma)
    want = p3d.SoftSilhouetteShader(p3d.BlendParams(sigma))(fragments, None)[..., 3]
    for given in [verts, verts.expand(2, -1, -1)]:
        got = ferro3d.silhouette(given, faces, R, T, (24, 32), sigma=sigma)
        assert_close(got, want, atol=1e-4, rtol=0)
        gradients = [torch.autograd.grad(masks.sum(), [verts, T], retain_graph=True) for masks in (got, want)]
        assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_antialiasing_gives_a_hard_mask_the_gradient_of_its_area(device):
    verts, faces, R, T = scene(device)

    def area(verts):
        mask = (fragments_of(verts, faces, R, T).pix_to_face >= 0).float()
        return ferro3d.antialias(mask, verts, faces, R, T).sum()

    growth = (torch.autograd.grad(area(verts), verts)[0] * verts).sum()
    assert_close(growth, (area(verts * 1.05) - area(verts * 0.95)) / 0.1, rtol=0.1, atol=0)
