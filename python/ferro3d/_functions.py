"""What PyTorch3D lacks or does slowly, for torch tensors and NumPy arrays.

The results are tensors, with gradients, if any argument is one. The conventions are PyTorch3D's.
"""

from collections.abc import Sequence

from . import _native
from ._bridge import Tensor, call
from ._checks import at_least, image_size

# The number of real points in each element of a padded batch.
Lengths = Sequence[int] | Tensor | None


def _listed(lengths: Lengths) -> list[int] | None:
    return None if lengths is None else [int(length) for length in lengths]


def knn(
    p1: Tensor, p2: Tensor, k: int = 1, *, lengths1: Lengths = None, lengths2: Lengths = None, norm: int = 2
) -> tuple[Tensor, Tensor]:
    """The distances and indices `[N, P1, k]` of the nearest points of `p2` to each of `p1`, nearest first.

    Points are `[N, P, D]`, or `[P, D]` for one cloud. If both are `[P, D]`, the results are `[P1, k]`.
    `lengths1 [N]` and `lengths2 [N]` count the points that are not padding. Distances are squared if `norm`
    is 2, and are L1 if it is 1. Where an element has fewer than `k` points, both results are padded with 0.
    A point that is not finite raises `ValueError`.

    >>> dists, idx = knn([[0.0, 0.0]], [[5.0, 0.0], [0.0, 2.0]])
    >>> dists.tolist(), idx.tolist()
    ([[4.0]], [[1]])
    """
    import numpy as np

    lengths = [_listed(lengths1), _listed(lengths2)]
    dists, idx = call(_native.knn, {"p1": p1, "p2": p2}, lengths, at_least("k", k, 1), norm)
    return (dists[0], idx[0]) if np.ndim(p1) == np.ndim(p2) == 2 else (dists, idx)


def chamfer(
    x: Tensor, y: Tensor, *, x_lengths: Lengths = None, y_lengths: Lengths = None, norm: int = 2
) -> Tensor:
    """PyTorch3D's chamfer distance: the mean squared distance from `x` to `y`, plus that from `y` to `x`.

    The result is a scalar, the mean over the batch. Points, lengths, `norm` and errors are as in `knn`.

    >>> float(chamfer([[0.0, 0.0, 0.0]], [[0.0, 0.0, 2.0]]))
    8.0
    """
    return call(_native.chamfer, {"x": x, "y": y}, [_listed(x_lengths), _listed(y_lengths)], norm)[0]


def chamfer_l1(x: Tensor, y: Tensor, *, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
    """The chamfer-L1 of papers: half the mean Euclidean distance from `x` to `y`, plus half that back.

    The result is a scalar, the mean over the batch. Points, lengths and errors are as in `knn`.
    """
    return call(_native.chamfer_l1, {"x": x, "y": y}, [_listed(x_lengths), _listed(y_lengths)])[0]


def silhouette(
    verts: Tensor,
    faces: Tensor,
    R: Tensor,
    T: Tensor,
    size: int | Sequence[int] = 256,
    *,
    fov: float = 60.0,
    sigma: float = 1e-4,
) -> Tensor:
    """Soft masks `[N, H, W]` of a mesh, in one pass that counts every face and stores no fragments.

    `verts` is `[V, 3]`, or `[N, V, 3]` for a mesh in each image, and `faces` is `[F, 3]`. `R [N, 3, 3]`,
    `T [N, 3]` and `fov` are those of `FoVPerspectiveCameras`. `size` is a side, or `(height, width)`.
    """
    inputs = {"verts": verts, "faces": faces, "R": R, "T": T}
    masks = call(_native.silhouette, inputs, fov, image_size(size), sigma)[0]
    return masks.reshape(masks.shape[:3])


def antialias(
    images: Tensor, verts: Tensor, faces: Tensor, R: Tensor, T: Tensor, *, fov: float = 60.0
) -> Tensor:
    """Smooths the edges of `images [N, H, W, C]` that a hard shader made of a mesh.

    The result has the same shape, and gradients to the vertices and cameras that move those edges. The other
    arguments are those of `silhouette`.
    """
    inputs = {"images": images, "verts": verts, "faces": faces, "R": R, "T": T}
    return call(_native.antialias, inputs, fov)[0]
