"""PyTorch3D, on CUDA where there is one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from pytorch3d import loss, ops, renderer, structures, utils
from scene import DATA, DISTANCE, FOV_DEGREES, Peer, Run

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BLUR = math.log(1 / 1e-4 - 1) * 1e-4


def tensor(name: str, grad: bool = False) -> Any:
    return torch.tensor(DATA[name], device=DEVICE, requires_grad=grad)


def mesh(name: str, grad: bool = False) -> Any:
    return structures.Meshes([tensor(f"{name}_verts", grad)], [tensor(f"{name}_faces").long()])


def cameras(*azimuths: float) -> Any:
    rotation, translation = renderer.look_at_view_transform(DISTANCE, 0, list(azimuths))
    return renderer.FoVPerspectiveCameras(R=rotation, T=translation, fov=FOV_DEGREES, device=DEVICE)


def raster(name: str, side: int) -> Run:
    rasterizer, shape = renderer.MeshRasterizer(cameras(0), renderer.RasterizationSettings(side)), mesh(name)
    return lambda: rasterizer(shape)


def soft_rasterizer(side: int, views: Any) -> Any:
    settings = renderer.RasterizationSettings(side, blur_radius=BLUR, faces_per_pixel=50)
    return renderer.MeshRasterizer(views, settings)


def silhouette() -> Run:
    render = renderer.MeshRenderer(soft_rasterizer(256, cameras(0)), renderer.SoftSilhouetteShader())
    return lambda: render(mesh("cow", grad=True))[..., 3].square().mean().backward()


def points() -> Run:
    settings = renderer.PointsRasterizationSettings(256, radius=0.01, points_per_pixel=8)
    rasterizer = renderer.PointsRasterizer(cameras(0), settings)
    cloud = structures.Pointclouds([tensor("cloud")])
    return lambda: rasterizer(cloud)


def knn() -> Run:
    queries, cloud = tensor("queries")[None], tensor("cloud")[None]
    return lambda: ops.knn_points(queries, cloud, K=8)


def chamfer() -> Run:
    x, y = tensor("chamfer_x", grad=True), tensor("chamfer_y")
    return lambda: loss.chamfer_distance(x, y)[0].backward()


def fps() -> Run:
    cloud = tensor("cloud")[None]
    return lambda: ops.sample_farthest_points(cloud, K=4096)


def train(error: Callable[[Any], Any], others: list[Any]) -> Run:
    """Steps of Adam on a sphere's vertices and `others`, with the three regularizers."""
    sphere = utils.ico_sphere(4, DEVICE)
    offsets = torch.zeros_like(sphere.verts_packed(), requires_grad=True)
    adam = torch.optim.Adam([offsets, *others], 1e-3)

    def step() -> None:
        adam.zero_grad()
        shape = sphere.offset_verts(offsets)
        smoothness = 0.05 * loss.mesh_laplacian_smoothing(shape) + 0.01 * loss.mesh_normal_consistency(shape)
        (error(shape) + 0.5 * loss.mesh_edge_loss(shape) + smoothness).backward()
        adam.step()

    return step


def deform_step() -> Run:
    target = tensor("chamfer_y")[:1]
    samples = target.shape[1]
    return train(
        lambda shape: loss.chamfer_distance(ops.sample_points_from_meshes(shape, samples), target)[0], []
    )


def fit_step() -> Run:
    views = cameras(0, 90)
    render = renderer.MeshRenderer(soft_rasterizer(128, views), renderer.SoftPhongShader(DEVICE, views))
    cow = mesh("cow")
    cow.textures = renderer.TexturesVertex(torch.ones_like(cow.verts_padded()))
    pictures = render(cow.extend(2))
    colors = torch.full_like(utils.ico_sphere(4, DEVICE).verts_padded(), 0.5).requires_grad_()

    def error(shape: Any) -> Any:
        shape.textures = renderer.TexturesVertex(colors)
        return (render(shape.extend(2)) - pictures).square().mean()

    return train(error, [colors])


SETUPS: dict[str, Callable[[], Run]] = {
    "raster_cow": lambda: raster("cow", 512),
    **{setup.__name__: setup for setup in [silhouette, points, knn, chamfer, fps, deform_step, fit_step]},
}
# A CPU takes minutes over each of these.
if DEVICE == "cuda":
    SETUPS |= {"raster_bunny": lambda: raster("bunny", 512), "raster_dense": lambda: raster("dense", 1024)}
PEERS: list[Peer] = [(name, f"pytorch3d-{DEVICE}", setup) for name, setup in SETUPS.items()]
