"""Geometry libraries for the CPU. Each is imported only by the workloads that use it."""

from __future__ import annotations

from typing import Any

import numpy as np
from scene import DATA, INPUTS, Peer, Run


def knn_pykdtree(queries: str, cloud: str) -> Run:
    from pykdtree.kdtree import KDTree

    return lambda: KDTree(DATA[cloud]).query(DATA[queries], k=8, sqr_dists=True)


def knn_scipy() -> Run:
    from scipy.spatial import cKDTree

    return lambda: cKDTree(DATA["cloud"]).query(DATA["queries"], k=8, workers=-1)


def chamfer_pykdtree(name: str) -> Run:
    """Forward only: this peer has no gradient."""
    from pykdtree.kdtree import KDTree

    def one_way(a: np.ndarray, b: np.ndarray) -> float:
        return KDTree(b).query(a, sqr_dists=True)[0].mean()

    pairs = list(zip(DATA[f"{name}_x"], DATA[f"{name}_y"]))
    return lambda: sum(one_way(x, y) + one_way(y, x) for x, y in pairs)


def fps_fpsample() -> Run:
    import fpsample

    return lambda: fpsample.bucket_fps_kdline_sampling(DATA["cloud"], 4096, h=7, start_idx=0)


def point_mesh_pcu() -> Run:
    import point_cloud_utils as pcu

    mesh = DATA["bunny_verts"], DATA["bunny_faces"]
    return lambda: pcu.closest_points_on_mesh(DATA["queries"], *mesh)


def marching_skimage() -> Run:
    from skimage.measure import marching_cubes

    return lambda: marching_cubes(DATA["field"], 0.0)


def open3d_cloud(name: str) -> Any:
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(DATA[name].astype(np.float64)))


def icp_open3d() -> Run:
    import open3d

    registration, moved, cloud = open3d.pipelines.registration, open3d_cloud("moved"), open3d_cloud("cloud")
    twenty_steps = registration.ICPConvergenceCriteria(0, 0, 20)
    return lambda: registration.registration_icp(moved, cloud, 0.5, criteria=twenty_steps)


def normals_open3d() -> Run:
    import open3d

    cloud = open3d_cloud("cloud")
    return lambda: cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30))


def open3d_scene() -> Any:
    """Embree builds its hierarchy at the first query."""
    import open3d

    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(DATA["cubed_verts"], DATA["cubed_faces"].view(np.uint32))
    return scene


def rays_open3d(origins: str, directions: str) -> Run:
    import open3d

    rays = open3d.core.Tensor(np.hstack([DATA[origins], DATA[directions]]))
    return lambda: open3d_scene().cast_rays(rays)


def signed_distance_open3d() -> Run:
    import open3d

    points = open3d.core.Tensor(DATA["box_points"])
    return lambda: open3d_scene().compute_signed_distance(points)


def signed_distance_igl() -> Run:
    import igl

    points, verts = (DATA[name].astype(np.float64) for name in ("box_points", "cubed_verts"))
    faces = DATA["cubed_faces"].astype(np.int64)
    return lambda: igl.signed_distance(points, verts, faces, igl.SIGNED_DISTANCE_TYPE_FAST_WINDING_NUMBER)


def decimate_fast_simplification() -> Run:
    import fast_simplification

    return lambda: fast_simplification.simplify(DATA["cubed_verts"], DATA["cubed_faces"], 0.9)


def load_trimesh(file: str) -> Run:
    import trimesh

    return lambda: trimesh.load(INPUTS / file, process=False)


def load_pcu(file: str) -> Run:
    import point_cloud_utils as pcu

    return lambda: pcu.load_mesh_vf(str(INPUTS / file))


PEERS: list[Peer] = [
    ("knn", "pykdtree", lambda: knn_pykdtree("queries", "cloud")),
    ("knn", "scipy", knn_scipy),
    ("knn_uniform", "pykdtree", lambda: knn_pykdtree("uniform", "uniform")),
    ("knn_clustered", "pykdtree", lambda: knn_pykdtree("clustered", "clustered")),
    ("chamfer", "pykdtree", lambda: chamfer_pykdtree("chamfer")),
    ("chamfer_small", "pykdtree", lambda: chamfer_pykdtree("small")),
    ("fps", "fpsample", fps_fpsample),
    ("point_mesh", "point-cloud-utils", point_mesh_pcu),
    ("rays_camera", "embree", lambda: rays_open3d("camera_origins", "camera_directions")),
    ("rays_random", "embree", lambda: rays_open3d("box_points", "random_directions")),
    ("signed_distance", "open3d", signed_distance_open3d),
    ("signed_distance", "libigl", signed_distance_igl),
    ("decimate", "fast-simplification", decimate_fast_simplification),
    ("marching_cubes", "scikit-image", marching_skimage),
    ("icp", "open3d", icp_open3d),
    ("normals", "open3d", normals_open3d),
    ("load_obj", "trimesh", lambda: load_trimesh("dense.obj")),
    ("load_obj", "point-cloud-utils", lambda: load_pcu("dense.obj")),
    ("load_ply", "trimesh", lambda: load_trimesh("dense.ply")),
    ("load_ply", "point-cloud-utils", lambda: load_pcu("dense.ply")),
]
