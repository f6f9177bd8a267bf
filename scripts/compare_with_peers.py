"""Compare the Python package with libigl, Open3D, trimesh and scikit-image, on the meshes that are named.

usage: compare_with_peers.py MESH...
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import ferro3d
import igl
import numpy as np
import open3d
import trimesh
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

COUNT = 20_000
RNG = np.random.default_rng(0)

# What is compared, how far the two results are apart, and how far they may be.
Check = tuple[str, float, float]


def queries(verts: np.ndarray, faces: np.ndarray) -> Iterator[Check]:
    index = ferro3d.MeshIndex(verts, faces)
    points = RNG.uniform(-0.55, 0.55, (COUNT, 3)).astype(np.float32).astype(np.float64)
    distances = np.sqrt(igl.point_mesh_squared_distance(points, verts, faces)[0])
    yield "distance, libigl", np.abs(np.sqrt(index.closest_points(points).dists) - distances).max(), 1e-6

    exact = igl.winding_number(verts, faces, points)
    summed = ferro3d.MeshIndex(verts, faces, opening_angle=0).winding_numbers(points[:500])
    yield "exact winding number, libigl", np.abs(summed - exact[:500]).max(), 1e-4
    yield "winding number, libigl", np.abs(index.winding_numbers(points) - exact).max(), 2e-2
    is_clear = np.abs(exact - 0.5) > 2e-2
    signed = np.where(exact > 0.5, -distances, distances)
    yield "signed distance, libigl", np.abs(index.signed_distances(points) - signed)[is_clear].max(), 1e-6

    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(verts.astype(np.float32), faces.astype(np.uint32))
    directions = RNG.normal(size=(COUNT, 3)).astype(np.float32)
    rays = open3d.core.Tensor(np.hstack([points.astype(np.float32), directions]))
    theirs, hits = scene.cast_rays(rays), index.cast_rays(points, directions)
    is_same = hits.idx == theirs["primitive_ids"].numpy().view(np.int32)
    yield "share of other faces hit, Open3D", 1 - is_same.mean(), 2e-4
    gaps = np.abs(hits.distances - theirs["t_hit"].numpy())[is_same & (hits.idx >= 0)]
    yield "distance of hits, Open3D", gaps.max(), 1e-4
    is_occluded = scene.test_occlusions(rays).numpy()
    yield (
        "share of other occlusions, Open3D",
        (index.occluded(points, directions) != is_occluded).mean(),
        2e-4,
    )

    grid, (low, high) = ferro3d.voxelize(verts, faces, resolution=16)
    cells = np.stack(np.meshgrid(*[np.arange(16)] * 3, indexing="ij")[::-1], -1).reshape(-1, 3)
    is_inside = igl.winding_number(verts, faces, low + (cells + 0.5) * (high - low) / 16) > 0.5
    yield "share of other voxels, libigl", (grid.ravel() != is_inside).mean(), 1e-3
    in_moved = igl.winding_number(verts + 0.04, faces, points) > 0.5
    iou = (in_moved & (exact > 0.5)).sum() / (in_moved | (exact > 0.5)).sum()
    yield "volumetric IoU, libigl", abs(ferro3d.volumetric_iou(verts, faces, verts + 0.04, faces) - iou), 3e-2


def clean_up(verts: np.ndarray, faces: np.ndarray) -> Iterator[Check]:
    corners = verts[faces].reshape(-1, 3)
    rows = np.arange(len(corners)).reshape(-1, 3)
    theirs = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(corners), open3d.utility.Vector3iVector(rows)
    )
    theirs.remove_duplicated_vertices()
    welded = ferro3d.weld(ferro3d.Model(corners, rows), 0.0).model
    yield "welded faces, Open3D", int(np.sum(welded.faces != np.asarray(theirs.triangles))), 0

    some = faces[RNG.random(len(faces)) < 0.7]
    labels = ferro3d.connected_components(verts, some)
    yield "components, libigl", (labels != igl.facet_components(some)[1]).sum(), 0
    boundary = {tuple(sorted(edge)) for edge in igl.boundary_facets(some)[0]}
    yield (
        "boundary edges, libigl",
        len(boundary ^ set(map(tuple, ferro3d.report(verts, some).boundary_edges))),
        0,
    )

    scrambled = np.where(RNG.random((len(faces), 1)) < 0.4, faces[:, [1, 0, 2]], faces)
    oriented = np.asarray(ferro3d.orient_faces(ferro3d.Model(verts, scrambled)).model.faces)
    yield "faces wound against the file's", (oriented != faces).any(1).sum(), 0

    def error(coarse_verts: np.ndarray, coarse_faces: np.ndarray) -> float:
        samples = np.array(trimesh.Trimesh(verts, faces).sample(COUNT))
        return np.sqrt(igl.point_mesh_squared_distance(samples, coarse_verts, coarse_faces)[0]).mean()

    target = len(faces) // 4
    coarse = ferro3d.decimate(ferro3d.Model(verts, faces), target).model
    ours = error(coarse.verts.astype(np.float64), np.asarray(coarse.faces))
    simplified = theirs.simplify_quadric_decimation(target)
    of_open3d = error(np.array(simplified.vertices), np.array(simplified.triangles, np.int64))
    # The two peers differ from each other by a factor of two on a machined part.
    of_peers = max(of_open3d, error(*igl.qslim(verts, faces, target)[:2]))
    yield "decimation's error over the greater of libigl's and Open3D's", ours / of_peers, 1.5


def scans(verts: np.ndarray, faces: np.ndarray) -> Iterator[Check]:
    mesh = trimesh.Trimesh(verts, faces, process=False)
    samples, sampled_faces = trimesh.sample.sample_surface(mesh, COUNT, seed=0)
    points = np.vstack([samples, RNG.uniform(-1, 1, (200, 3))]).astype(np.float32).astype(np.float64)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))

    kept = set(cloud.remove_statistical_outlier(20, 2.0)[1])
    yield "statistical outliers, Open3D", len(kept ^ set(ferro3d.statistical_inliers(points))), 0
    kept = set(cloud.remove_radius_outlier(6, 0.02)[1])
    yield "radius outliers, Open3D", len(kept ^ set(ferro3d.radius_inliers(points, 6, 0.02))), 2
    # This gives Open3D a grid through the origin.
    thinned = cloud.voxel_down_sample_and_trace(0.0625, [-1, -1, -1], [1, 1, 1])[0]
    means = ferro3d.voxel_downsample(points, 0.0625).points
    yield "voxel means, Open3D", float(ferro3d.chamfer_l1(means, np.asarray(thinned.points))), 1e-6

    normals = mesh.face_normals[sampled_faces]
    surface = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(samples))
    surface.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(15))
    surface.orient_normals_consistent_tangent_plane(15)
    # At a sharp edge, a fitted plane belongs to neither face, so some normals of any method seem inward.
    ours_inward, theirs_inward = (
        ((found * normals).sum(1) < 0).mean()
        for found in (ferro3d.oriented_normals(samples, 15), np.asarray(surface.normals))
    )
    yield "more inward normals than Open3D's", ours_inward - min(theirs_inward, 1 - theirs_inward), 1e-2

    scan = (
        points[points[:, 0] > -0.2][::3] @ trimesh.transformations.euler_matrix(0.03, 0.02, -0.03)[:3, :3]
        + 0.01
    )
    scan += RNG.normal(size=scan.shape) * 1e-3
    source, target = (open3d.geometry.PointCloud(open3d.utility.Vector3dVector(p)) for p in (scan, samples))
    target.normals = open3d.utility.Vector3dVector(normals)
    registration = open3d.pipelines.registration
    for name, method, given in [
        ("point", registration.TransformationEstimationPointToPoint(), None),
        ("plane", registration.TransformationEstimationPointToPlane(), normals),
    ]:
        criteria = registration.ICPConvergenceCriteria(1e-9, 1e-9, 100)
        theirs = registration.registration_icp(source, target, 0.05, np.eye(4), method, criteria)
        found = ferro3d.icp(scan, samples, y_normals=given, max_distance=0.05)
        yield f"ICP to the {name}, Open3D", np.abs(found.matrix - theirs.transformation).max(), 1e-4


def depths(verts: np.ndarray, faces: np.ndarray) -> Iterator[Check]:
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(verts.astype(np.float32), faces.astype(np.uint32))
    camera = open3d.camera.PinholeCameraIntrinsic(200, 160, 220, 220, 99.5, 79.5)
    intrinsics = np.array(camera.intrinsic_matrix)[None]
    integration = open3d.pipelines.integration
    theirs = integration.UniformTSDFVolume(
        1.2, 120, 0.025, integration.TSDFVolumeColorType.NoColor, [-0.6] * 3
    )
    ours = ferro3d.Tsdf([[-0.605] * 3, [0.6] * 3], 0.01)

    gap = 0.0
    for _ in range(20):
        extrinsic = trimesh.transformations.random_rotation_matrix(RNG.random(3))
        extrinsic[2, 3] = 1.8
        # These rays pass through the middle of each pixel, at half a pixel beyond the whole coordinates.
        shifted = intrinsics[0] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
        depth = scene.cast_rays(scene.create_rays_pinhole(shifted, extrinsic, 200, 160))["t_hit"].numpy()
        image = open3d.geometry.Image(np.where(np.isfinite(depth), depth, 0).astype(np.float32))
        cloud = open3d.geometry.PointCloud.create_from_depth_image(image, camera, extrinsic, 1.0)
        points = ferro3d.points_from_depths(depth[None], intrinsics, extrinsic[None])
        gap = max(gap, np.abs(points - np.asarray(cloud.points)).max())

        pair = open3d.geometry.RGBDImage.create_from_color_and_depth(image, image, 1.0, 9.0)
        theirs.integrate(pair, camera, extrinsic)
        ours.integrate(depth[None], intrinsics, extrinsic[None])
    yield "points of depths, Open3D", gap, 1e-5

    fused = ours.mesh()
    squares = (
        ferro3d.MeshIndex(fused.verts, fused.faces)
        .closest_points(np.asarray(theirs.extract_triangle_mesh().vertices))
        .dists
    )
    yield "fused surface in voxels, Open3D", np.sqrt(squares).mean() / 0.01, 0.15


def pictures(model: ferro3d.Model) -> Iterator[Check]:
    a, b = (
        ferro3d.picture(model, 96, azim=azimuth, device="cpu")[..., :3].clip(0, 1) for azimuth in (30, 34)
    )
    ssim = structural_similarity(
        a, b, gaussian_weights=True, use_sample_covariance=False, data_range=1, channel_axis=2
    )
    yield "SSIM, scikit-image", abs(ferro3d.ssim(a[None], b[None])[0] - ssim), 1e-4
    yield "PSNR, scikit-image", abs(ferro3d.psnr(a[None], b[None])[0] - peak_signal_noise_ratio(a, b)), 1e-3


def main(paths: list[str]) -> None:
    failures = 0
    for path in paths:
        print(path)
        model = ferro3d.remove_unused_verts(ferro3d.load(path, weld=True)).model
        verts, faces = ferro3d.fit_unit_cube(model.verts)[0].astype(np.float64), np.asarray(model.faces)
        for checks in [
            *(group(verts, faces) for group in (queries, clean_up, scans, depths)),
            pictures(model),
        ]:
            for name, difference, limit in checks:
                holds = difference <= limit
                print(f"  {'ok    ' if holds else 'FAILED'} {name}: {difference:.2g}, and at most {limit:g}")
                failures += not holds
    sys.exit(f"{failures} comparisons failed" if failures else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
