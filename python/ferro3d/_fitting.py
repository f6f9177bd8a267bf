"""Scores of images, and large steps for fitting meshes, for torch tensors and NumPy arrays."""

from . import _native
from ._bridge import Tensor, call, evaluate


def ssim(images: Tensor, targets: Tensor) -> Tensor:
    """`[N]`: the structural similarity of images `[N, H, W, C]` from 0 to 1. As a loss, take `1 - mean`.

    A side below 11 pixels raises `ValueError`.
    """
    return call(_native.ssim, {"images": images, "targets": targets})[0]


def psnr(images: Tensor, targets: Tensor) -> Tensor:
    """`[N]`: the peak signal-to-noise ratio, in decibels, of images `[N, H, W, C]` from 0 to 1."""
    return call(_native.psnr, {"images": images, "targets": targets})[0]


class LargeSteps:
    """The preconditioner of Nicolet et al. (2021) for a mesh of `verts [V, 3]` and `faces [F, 3]`.

    Optimize `to_differential(verts)` in place of the vertices, and draw `to_verts` of it. Each step then
    moves a whole neighbourhood, which is wider for a larger `lambda_`.
    """

    def __init__(self, verts: Tensor, faces: Tensor, lambda_: float = 19.0) -> None:
        self._system = evaluate(_native.large_steps, {"verts": verts, "faces": faces}, lambda_)[0]

    def to_differential(self, verts: Tensor) -> Tensor:
        """`[V, 3]`: `(I + lambda L) verts`, where `L` is the graph Laplacian."""
        return call(self._system.to_differential, {"verts": verts})[0]

    def to_verts(self, differential: Tensor) -> Tensor:
        """`[V, 3]`: the inverse of `to_differential`."""
        return call(self._system.to_verts, {"differential": differential})[0]
