"""PyTorch3D's Python on our kernels, against its own slow versions and against plain torch."""

import pytest
import torch
from pytorch3d import _C, loss, ops
from pytorch3d.loss.point_mesh_distance import (
    edge_point_distance,
    face_point_distance,
    point_edge_distance,
    point_face_distance,
)
from pytorch3d.ops.graph_conv import gather_scatter, gather_scatter_python
from pytorch3d.ops.interp_face_attrs import _InterpFaceAttrs
from pytorch3d.ops.marching_cubes import marching_cubes, marching_cubes_naive
from pytorch3d.ops.sample_farthest_points import sample_farthest_points_naive
from pytorch3d.renderer import compositing
from pytorch3d.renderer.blending import _sigmoid_alpha
from pytorch3d.renderer.implicit.sample_pdf import sample_pdf, sample_pdf_python
from pytorch3d.renderer.mesh.rasterize_meshes import rasterize_meshes, rasterize_meshes_python
from pytorch3d.renderer.points.rasterize_points import rasterize_points, rasterize_points_python
from pytorch3d.structures import Meshes, Pointclouds
from pytorch3d.utils import ico_sphere
from torch.testing import assert_close


def assert_same(got, want, variables, tolerance=1e-4):
    """Compares two lists of results, and their gradients under random weights."""
    assert_close(got, want, atol=tolerance, rtol=tolerance, check_dtype=False)
    weights = [torch.randn_like(result) if result.requires_grad else None for result in got]

    def gradients(results):
        total = sum(
            (result * weight).sum()
            for result, weight in zip(results, weights, strict=True)
            if weight is not None
        )
        return torch.autograd.grad(total, variables, retain_graph=True)

    assert_close(gradients(got), gradients(want), atol=10 * tolerance, rtol=10 * tolerance)


def variable(*shape, device):
    return torch.rand(shape, device=device, requires_grad=True)


def test_a_sphere_has_its_areas_normals_and_regularizers(device):
    assert ico_sphere(3, device).verts_padded().shape == (1, 642, 3)
    sphere = ico_sphere(1, device)
    verts, faces = (sphere.verts_packed() * 1.5).requires_grad_(), sphere.faces_packed()
    a, b, c = verts[faces].unbind(1)
    cross = torch.linalg.cross(b - a, c - a)
    want = [cross.norm(dim=1) / 2, cross / cross.norm(dim=1, keepdim=True)]
    assert_same(list(ops.mesh_face_areas_normals(verts, faces)), want, verts)

    shares_edge = (faces[:, None, :, None] == faces[None, :, None]).sum((2, 3)) == 2
    bend = 1 - (want[1] @ want[1].t())[shares_edge].mean()
    assert_same([loss.mesh_normal_consistency(Meshes([verts], [faces]))], [bend], verts)


@pytest.mark.parametrize(("dims", "norm"), [(3, 2), (5, 1)])
def test_neighbours_in_padded_batches(device, dims, norm):
    p1, p2 = variable(2, 9, dims, device=device), variable(2, 12, dims, device=device)
    lengths1, lengths2 = torch.tensor([9, 5], device=device), torch.tensor([2, 12], device=device)
    gaps = (p1[:, :, None] - p2[:, None]).abs().pow(norm).sum(-1)
    is_real = (torch.arange(9, device=device) < lengths1[:, None])[..., None] & (
        torch.arange(12, device=device) < lengths2[:, None]
    )[:, None]
    dists, idx = gaps.masked_fill(~is_real, torch.inf).topk(3, largest=False)
    want = [dists.masked_fill(dists.isinf(), 0), idx.masked_fill(dists.isinf(), 0)]
    assert_same(list(ops.knn_points(p1, p2, lengths1, lengths2, norm, K=3)[:2]), want, [p1, p2])

    found = ops.ball_query(p1, p2, lengths1, lengths2, K=12, radius=0.7)
    squares = (p1[:, :, None] - p2[:, None]).square().sum(-1)
    assert_same([found.dists.sum(2)], [(squares * (is_real & (squares < 0.49))).sum(2)], [p1, p2])
    assert_close(
        ops.sample_farthest_points(p2, lengths2, [4, 6]), sample_farthest_points_naive(p2, lengths2, [4, 6])
    )


def test_farthest_points_start_where_they_are_told(device):
    line = torch.tensor([[[0.0], [1.0], [4.0], [9.0]]], device=device)
    lengths, counts, starts = torch.tensor([[4], [3], [2]], device=device)
    assert _C.sample_farthest_points(line, lengths, counts, starts, 3).tolist() == [[2, 3, 0]]


@pytest.mark.parametrize(
    ("corners", "to_shapes", "to_points"),
    [(3, point_face_distance, face_point_distance), (2, point_edge_distance, edge_point_distance)],
)
def test_distances_to_faces_and_edges(device, corners, to_shapes, to_points):
    points, shapes = variable(11, 3, device=device), variable(7, corners, 3, device=device)
    # The closest of many points on each shape stands in for its closest point.
    steps = torch.linspace(0, 1, 201, device=device)
    weights = torch.cartesian_prod(*[steps] * (corners - 1)).view(-1, corners - 1)
    weights = torch.cat([weights, 1 - weights.sum(1, keepdim=True)], 1)[weights.sum(1) <= 1 + 1e-6]
    squares = (points[:, None, None] - weights @ shapes).square().sum(-1).amin(2)

    start = torch.zeros(1, dtype=torch.int64, device=device)
    least_area = [0.0] if corners == 3 else []
    got = [function(points, start, shapes, start, 11, *least_area) for function in (to_shapes, to_points)]
    assert_same(got, [squares.amin(1), squares.amin(0)], [points, shapes], 2e-3)


# That version clips barycentrics before it corrects them for perspective, and the compiled one after. So each
# case has only one of the two.
@pytest.mark.parametrize("z_clip", [None, 1.5])
@pytest.mark.parametrize("clips", [False, True])
def test_meshes_are_rasterized_as_by_the_python_version(device, z_clip, clips):
    # The faces are only gently tilted, as blur would otherwise reach beyond their horizon.
    verts = torch.rand(12, 3) * torch.tensor([2, 2, 0.2]) + torch.tensor([-1, -1, 1.4])
    verts = verts.to(device).requires_grad_()
    faces = torch.arange(6, device=device).view(2, 3)
    meshes = Meshes([verts[:6], verts[6:]], [faces, faces])
    settings = {"image_size": (9, 12), "blur_radius": 0.05, "faces_per_pixel": 2, "z_clip_value": z_clip}
    settings |= {"perspective_correct": not clips, "clip_barycentric_coords": clips, "cull_to_frustum": False}
    got, want = rasterize_meshes(meshes, bin_size=4, **settings), rasterize_meshes_python(meshes, **settings)
    assert (got[0] >= 0).sum() > 30
    assert_same(list(got), list(want), verts)


def test_points_are_rasterized_and_composited(device):
    points = (torch.rand(30, 3, device=device) * 2 - 0.8).requires_grad_()
    clouds = Pointclouds([points[:10], points[10:]])
    got, want = (
        function(clouds, (8, 10), 0.5, 3) for function in (rasterize_points, rasterize_points_python)
    )
    assert_same(list(got), list(want), points)

    idx = got[0].long().permute(0, 3, 1, 2)
    opacities, features = variable(*idx.shape, device=device), variable(4, 30, device=device)
    alphas = opacities * (idx >= 0)
    passed = torch.cat([torch.ones_like(alphas[:, :1]), (1 - alphas[:, :-1]).cumprod(1)], 1)
    for composite, weights in [
        (compositing.alpha_composite, alphas * passed),
        (compositing.weighted_sum, alphas),
        (compositing.norm_weighted_sum, alphas / alphas.sum(1, keepdim=True).clamp(min=1e-4)),
    ]:
        want = (features[:, idx] * weights).sum(2).transpose(0, 1)
        assert_same([composite(idx, opacities, features)], [want], [opacities, features])


def test_fragments_are_interpolated_and_blended(device):
    faces = torch.randint(-1, 5, (2, 3, 4, 2), device=device)
    dists, weights, attributes = (
        variable(*shape, device=device) for shape in [faces.shape, (48, 3), (5, 3, 4)]
    )
    alpha = 1 - (1 - torch.sigmoid(-dists / 0.3) * (faces >= 0)).prod(-1)
    assert_same([_sigmoid_alpha(dists, faces, 0.3)], [alpha], dists)

    faces = faces.flatten()
    want = (weights[..., None] * attributes[faces]).sum(1) * (faces >= 0)[:, None]
    assert_same([_InterpFaceAttrs.apply(faces, weights, attributes)], [want], [weights, attributes])


def test_layouts_and_graphs(device):
    rows, starts = variable(5, 2, device=device), torch.tensor([0, 2, 2], device=device)
    padded = ops.packed_to_padded(rows, starts, 4)
    want = torch.nn.utils.rnn.pad_sequence([rows[:2], rows[:0], rows[2:], rows[:4]], batch_first=True)[:3]
    assert_same([padded, ops.padded_to_packed(padded, starts, 5)], [want, rows], rows)

    edges = torch.randint(5, (9, 2), device=device)
    for directed in [False, True]:
        assert_same(
            [gather_scatter(rows, edges, directed)], [gather_scatter_python(rows, edges, directed)], rows
        )


@pytest.mark.parametrize("mode", ["trilinear", "nearest"])
def test_points_are_added_to_volumes(device, mode):
    points, features = variable(2, 20, 3, device=device), variable(2, 20, 4, device=device)
    mask = (torch.rand(2, 20, device=device) < 0.8).float()

    def added(is_python):
        grids = torch.ones(2, 1, 4, 5, 6, device=device), torch.ones(2, 4, 4, 5, 6, device=device)
        return list(
            ops.add_points_features_to_volume_densities_features(
                points * 1.9 - 0.95, features, *grids, mode, mask=mask, _python=is_python
            )
        )

    assert_same(added(False), added(True), [points, features] if mode == "trilinear" else features)


def test_marching_cubes_boxes_and_distributions(device):
    volume = torch.rand(1, 4, 5, 6, device=device)
    (verts,), (faces,) = marching_cubes(volume, 0.5)
    (want_verts,), (want_faces,) = marching_cubes_naive(volume.cpu(), 0.5)
    assert_close((verts.cpu(), faces.cpu()), (want_verts, want_faces))

    square = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
    cube = torch.tensor([[[x, y, z] for z in (0, 1) for x, y in square]], device=device)
    assert_close([value.item() for value in ops.box3d_overlap(cube, cube + 0.5)], [1 / 8, 1 / 15])

    bins, weights = torch.rand(3, 7, device=device).sort().values, torch.rand(3, 6, device=device)
    assert_close(sample_pdf(bins, weights, 9, det=True), sample_pdf_python(bins, weights, 9, det=True))


def test_bins_hold_what_reaches_them_and_pulsar_is_refused(device):
    face = torch.tensor([[[0.2, -0.9, 1.0], [0.9, -0.9, 1.0], [0.9, -0.2, 1.0]]], device=device)
    start, count, no_half = torch.tensor([[0], [1], [-1]], device=device)
    bins = _C._rasterize_meshes_coarse(face, start, count, (8, 8), 0.0, 4, 1)
    assert bins.flatten().tolist() == [-1, 0, -1, -1]
    fine = _C._rasterize_meshes_fine(face, bins, no_half, (8, 8), 0.0, 4, 1, False, False, False)
    assert_close(
        fine, _C._rasterize_meshes_naive(face, start, count, no_half, (8, 8), 0.0, 1, False, False, False)
    )
    with pytest.raises(NotImplementedError, match="SphereRenderer"):
        _C.PulsarRenderer(8, 8, 1, False, False, 1e-6, 3, 5)
