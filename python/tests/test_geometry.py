"""The mesh index, clean-up, scans and fitting, on tensors and on NumPy arrays."""

import ferro3d
import numpy as np
import pytest
import torch
from pytorch3d.utils import ico_sphere
from torch.testing import assert_close


def sphere(level, device="cpu"):
    mesh = ico_sphere(level)
    return mesh.verts_packed().to(device), mesh.faces_packed().to(device)


def test_the_index_answers_with_gradients(device):
    verts, faces = sphere(3, device)
    radius = torch.tensor(2.0, device=device, requires_grad=True)
    index = ferro3d.MeshIndex(verts * radius, faces)
    points = torch.tensor([[[0.0, 0.0, 1.0], [0.0, 5.0, 0.0]]], device=device, requires_grad=True)

    signed = index.signed_distances(points)
    assert_close(signed.cpu(), torch.tensor([[-1.0, 3.0]]), atol=0.02, rtol=0)
    to_radius, to_points = torch.autograd.grad(signed.sum(), [radius, points], retain_graph=True)
    assert abs(to_radius + 2) < 0.02
    assert_close(to_points, torch.nn.functional.normalize(points, dim=2), atol=0.1, rtol=0)
    assert_close(index.closest_points(points).dists, signed**2)
    assert index.contains(points).tolist() == [[True, False]]
    assert_close(index.winding_numbers(points).cpu(), torch.tensor([[1.0, 0.0]]), atol=0.02, rtol=0)

    hits = index.cast_rays(points, [0.0, 0.0, -1.0])
    assert hits.idx[0, 1] == -1 and abs(hits.distances[0, 0] - 3) < 0.02
    assert abs(torch.autograd.grad(hits.distances.sum(), radius)[0] - 1) < 0.02
    assert index.occluded(points, [0.0, 0.0, -1.0], far=2.5).tolist() == [[False, False]]


def test_the_index_keeps_the_vertices_as_they_were():
    verts, faces = sphere(1)
    for given in [verts.clone(), verts.numpy().copy()]:
        index = ferro3d.MeshIndex(given, faces.numpy())
        given *= 10
        assert not index.contains(np.array([0.0, 0.0, 5.0])).any()
    assert isinstance(
        ferro3d.MeshIndex(verts.numpy(), faces.numpy()).cast_rays([0.0] * 3, [1.0] * 3).idx, np.ndarray
    )
    with pytest.raises(ValueError, match="points"):
        index.signed_distances([[0.0, np.nan, 0.0]])


def test_voxels_and_overlap(device):
    verts, faces = sphere(3, device)
    grid, corners = ferro3d.voxelize(verts + 3, faces, resolution=16)
    assert grid.shape == (16, 16, 16) and abs(grid.float().mean() - np.pi / 6) < 0.02
    assert_close(corners.cpu(), torch.tensor([[2.0] * 3, [4.0] * 3]))
    assert not ferro3d.voxelize(verts, faces, resolution=8, bounds=[[-0.3] * 3, [0.3] * 3], surface=True)[
        0
    ].any()
    assert abs(ferro3d.volumetric_iou(verts, faces, verts / 2, faces, samples=8000) - 0.125) < 0.02


def test_clean_up_keeps_textures_and_gradients(device, tmp_path):
    verts, faces = sphere(2, device)
    corners = verts[faces].reshape(-1, 3).requires_grad_()
    rows = torch.arange(len(corners), device=device).reshape(-1, 3)
    uvs = corners.detach()[:, :2] / 2 + 0.5
    soup = ferro3d.Model(corners, rows, verts_uvs=uvs, faces_uvs=rows, maps=[torch.rand(4, 4, 3)])
    assert ferro3d.connected_components(corners, rows).max() == 319

    welded = ferro3d.weld(soup)
    assert_close(welded.model.verts[welded.vertex_map], corners)
    assert_close(welded.model.verts_uvs[welded.model.faces_uvs], uvs[rows])
    assert ferro3d.report(welded.model.verts, welded.model.faces).is_watertight
    coarse = ferro3d.decimate(welded.model, 100).model
    assert len(coarse.faces) == 100 and torch.autograd.grad(coarse.verts.sum(), corners)[0].sum() == 3 * 52

    ferro3d.save(tmp_path / "ball.stl", coarse)
    loaded = ferro3d.load(tmp_path / "ball.stl", weld=True)
    half = ferro3d.keep_faces(loaded, np.arange(100) < 50).model
    assert len(loaded.verts) == 52 and len(ferro3d.report(half.verts, half.faces).boundary_edges) > 0
    for step in [
        ferro3d.clean,
        ferro3d.orient_faces,
        ferro3d.keep_largest_component,
        ferro3d.remove_unused_verts,
        ferro3d.remove_repeated_faces,
        ferro3d.remove_degenerate_faces,
    ]:
        np.testing.assert_array_equal(step(loaded).model.faces, loaded.faces)
    with pytest.raises(ValueError, match="point cloud"):
        ferro3d.weld(ferro3d.Model(loaded.verts))

    fitted, matrix = ferro3d.fit_unit_cube(verts * 5 + 1)
    assert_close(fitted, verts / 2)
    assert_close((verts * 5 + 1) @ matrix[:3, :3].T + matrix[:3, 3], ferro3d.fit_unit_ball(verts)[0] / 2)


def test_a_model_serves_in_place_of_its_arrays(device):
    verts, faces = sphere(1, device)
    soup = ferro3d.Model(verts[faces].reshape(-1, 3), torch.arange(240, device=device).reshape(-1, 3))
    assert ferro3d.report(soup).is_watertight and not ferro3d.report(soup.verts, soup.faces).is_watertight
    assert ferro3d.connected_components(soup).max() == 79
    assert ferro3d.MeshIndex(soup).contains([[0.0, 0.0, 0.0]]).all()
    assert_close(ferro3d.voxelize(soup, resolution=4), ferro3d.voxelize(soup.verts, soup.faces, resolution=4))
    assert len(ferro3d.decimate(soup, share=0.5).model.faces) == 40

    for error, name, misuse in [
        (TypeError, "faces", lambda: ferro3d.report(verts)),
        (TypeError, "faces", lambda: ferro3d.MeshIndex(soup, faces)),
        (ValueError, "point cloud", lambda: ferro3d.report(ferro3d.Model(verts))),
        (TypeError, "share", lambda: ferro3d.decimate(soup)),
        (TypeError, "share", lambda: ferro3d.decimate(soup, 10, share=0.5)),
        (ValueError, "max_faces", lambda: ferro3d.decimate(soup, -1)),
        (ValueError, "seed", lambda: ferro3d.volumetric_iou(verts, faces, verts, faces, seed=-1)),
    ]:
        with pytest.raises(error, match=name):
            misuse()


def test_points_are_kept_with_their_gradients(device):
    points = torch.rand(4, 3, device=device, requires_grad=True)
    cloud = ferro3d.Model(points, vertex_properties={"label": [5, 6, 7, 8]})
    for mask in [torch.tensor([False, True, False, True], device=device), [1, 3]]:
        kept = ferro3d.keep_points(cloud, mask)
        assert kept.vertex_map.tolist() == [-1, 0, -1, 1] and len(kept.face_map) == 0
        assert kept.model.vertex_properties["label"].tolist() == [6, 8]
        assert torch.autograd.grad(kept.model.verts.sum(), points)[0][:, 0].tolist() == [0, 1, 0, 1]

    for mask in [[0, 1, 0, 1], [4], [True]]:
        with pytest.raises(ValueError, match="mask"):
            ferro3d.keep_points(cloud, mask)
    with pytest.raises(ValueError, match="is a mesh"):
        ferro3d.keep_points(ferro3d.Model(points, [[0, 1, 2]]), [0])


def test_a_scan_is_cleaned_and_scored(tmp_path):
    verts, faces = (tensor.numpy() for tensor in sphere(3))
    verts = verts * [1.0, 0.7, 0.4]
    site = np.array([500_000.0, 4_000_000.0, 100.0])
    ferro3d.save(tmp_path / "part.ply", ferro3d.Model(verts, faces, origin=site))
    noisy = np.vstack([verts + np.array([0.02, 0.0, 0.0]), [[4.0, 4.0, 4.0]]])
    ferro3d.save(tmp_path / "scan.ply", ferro3d.Model(noisy, origin=site))

    scan = ferro3d.load(tmp_path / "scan.ply", origin="auto")
    cleaned = ferro3d.keep_points(scan, ferro3d.statistical_inliers(scan.verts)).model
    options = {"samples": 5000, "threshold": 0.012}
    assert ferro3d.compare(scan, tmp_path / "part.ply", **options).hausdorff > 5
    apart = ferro3d.compare(cleaned, tmp_path / "part.ply", **options)
    assert apart.hausdorff < 0.2 and apart.precision < 0.9 and apart.threshold == 0.012
    assert apart.alignment is apart.volumetric_iou is apart.normal_consistency is None

    aligned = ferro3d.compare(cleaned, tmp_path / "part.ply", align=True, **options)
    assert aligned.precision > 0.99
    moved_site = aligned.alignment[:3, :3] @ site + aligned.alignment[:3, 3]
    np.testing.assert_allclose(moved_site - site, [-0.02, 0, 0], atol=0.01)
    # The stray point has no counterpart, and is too far away to count.
    with_stray = ferro3d.compare(scan, tmp_path / "part.ply", align_within=0.1, **options)
    assert with_stray.precision > 0.99 and with_stray.alignment.shape == (4, 4)
    with pytest.raises(TypeError, match="truth"):
        ferro3d.compare(scan, verts)


def test_scans_are_filtered_and_aligned(device):
    points = sphere(3, device)[0] * torch.tensor([1.0, 0.7, 0.4], device=device)
    noisy = torch.cat([points, points.new_tensor([[4.0, 4.0, 4.0]])])
    assert ferro3d.statistical_inliers(noisy).tolist() == list(range(642))
    assert ferro3d.radius_inliers(noisy, 2, 0.5).tolist() == list(range(642))
    thinned = ferro3d.voxel_downsample(points + 2, 2.0, points)
    assert len(thinned.points) == thinned.point_map.max() + 1 == 8
    assert_close(thinned.points, thinned.features + 2)

    normals = ferro3d.oriented_normals(points, 10)
    assert ((normals * points).sum(1) > 0).all()
    assert_close(ferro3d.oriented_normals(points, 10, viewpoint=[0, 0, 0]), -normals)
    motion = torch.linalg.matrix_exp(
        points.new_tensor([[0, -0.05, 0, 0.02], [0.05, 0, 0, 0], [0, 0, 0, 0.01], [0, 0, 0, 0]])
    )
    target = noisy @ motion[:3, :3].T + motion[:3, 3]
    for options in [{"init": motion}, {"y_normals": normals @ motion[:3, :3].T}]:
        found = ferro3d.icp(noisy, target[:642], max_distance=0.3, **options)
        assert_close(found.matrix, motion, atol=1e-4, rtol=0)
        assert_close(found.points, target, atol=2e-3, rtol=0)
        assert found.converged and abs(found.inlier_share - 642 / 643) < 1e-6


def test_depths_are_unprojected_and_fused():
    depths = np.full((1, 30, 40), 2.0)
    depths[0, 0, 0] = 0
    intrinsics = np.array([[[50.0, 0, 19], [0, 50, 15], [0, 0, 1]]])
    extrinsics = np.eye(4)[None]
    extrinsics[0, 2, 3] = 1
    points = ferro3d.points_from_depths(depths, intrinsics, extrinsics)
    np.testing.assert_allclose(points[0], [(1 - 19) * 2 / 50, -15 * 2 / 50, 1], atol=1e-5)

    tsdf = ferro3d.Tsdf([[-0.3, -0.3, 0.77], [0.3, 0.3, 1.3]], 0.05)
    tsdf.integrate(depths, intrinsics, extrinsics, np.full((1, 30, 40, 3), 0.25))
    wall = tsdf.mesh()
    np.testing.assert_allclose(wall.verts[:, 2], 1, atol=1e-3)
    np.testing.assert_allclose(wall.colors, 0.25, atol=1e-6)

    heights = np.tile(np.arange(3.0)[:, None, None], (1, 3, 3))
    mask = np.ones((3, 3, 3), bool)
    mask[0, 0, 0] = False
    assert [len(ferro3d.marching_cubes(heights, isolevel=0.5, mask=given)[1]) for given in (None, mask)] == [
        8,
        6,
    ]


def test_scores_and_large_steps(device):
    images = torch.rand(2, 12, 13, 3, device=device, requires_grad=True)
    targets = images.detach() + 0.1
    assert_close(ferro3d.psnr(images, targets).cpu(), torch.tensor([20.0, 20.0]), atol=1e-3, rtol=0)
    assert torch.autograd.grad(ferro3d.ssim(images, targets).sum(), images)[0].sum() > 0
    assert abs(ferro3d.chamfer_l1([[0.0, 0.0, 0.0]], [[3.0, 4.0, 0.0]]) - 5) < 1e-5

    verts, faces = sphere(2, device)
    large_steps = ferro3d.LargeSteps(verts, faces, 10.0)
    differential = large_steps.to_differential(verts).requires_grad_()
    assert_close(large_steps.to_verts(differential), verts, atol=1e-4, rtol=0)
    spread = torch.autograd.grad(large_steps.to_verts(differential)[0, 0], differential)[0][:, 0]
    assert (spread > 0).all() and abs(spread.sum() - 1) < 1e-3
