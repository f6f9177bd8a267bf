"""Trains for some steps, and prints by how many megabytes the peak memory grew after the first third."""

import gc
import resource
import sys

import ferro3d
import MinkowskiEngine as ME
import torch
from pytorch3d.loss import chamfer_distance
from pytorch3d.renderer.mesh.rasterize_meshes import rasterize_meshes
from pytorch3d.utils import ico_sphere

sphere = ico_sphere(0)
offsets = torch.full((12, 3), 0.1, requires_grad=True)
layer = ME.MinkowskiConvolution(3, 64, 2, stride=2, dimension=3)


def step():
    mesh = sphere.offset_verts(offsets + torch.tensor([0.0, 0.0, 2.0]))
    points = torch.rand(1, 200, 3)
    loss = chamfer_distance(mesh.verts_padded(), points)[0] + ferro3d.chamfer(offsets, points)
    loss = loss + rasterize_meshes(mesh, 24, 0.01, 4)[1].mean()
    field = ME.TensorField(points[0], ME.utils.batched_coordinates(points * 20, torch.float32))
    (loss + layer(field.sparse()).slice(field).F.mean()).backward()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


steps = int(sys.argv[1])
for number in range(steps):
    step()
    if number == steps // 3:
        gc.collect()
        before = peak_megabytes()
print(peak_megabytes() - before)
