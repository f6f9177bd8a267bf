"""What PyTorch3D lacks or does slowly, for torch tensors and NumPy arrays.

The results are tensors, with gradients, if any argument is one. The conventions are PyTorch3D's.
"""

from collections.abc import Sequence

from . import _native
from ._bridge import Tensor, call

# The number of real points in each element of a padded batch.
Lengths = Sequence[int] | Tensor | None


def _listed(lengths: Lengths) -> list[int] | None:
    return None if lengths is None else [int(length) for length in lengths]


def image_size(size: int | Sequence[int]) -> tuple[int, int]:
    height, width = size if isinstance(size, Sequence) else (size, size)
    if height < 1 or width < 1:
        raise ValueError(f"size: expected at least one pixel each way, got {size}")
    return height, width


def knn(
    p1: Tensor, p2: Tensor, k: int = 1, *, lengths1: Lengths = None, lengths2: Lengths = None, norm: int = 2
) -> tuple[Tensor, Tensor]:
    """The distances and indices `[N, P1, k]` of the nearest points of `p2` to each of `p1`, nearest first.

    Points are `[N, P, D]`, or `[P, D]` for a batch of one. Distances are squared if `norm` is 2. Where an
    element has fewer than `k` points, both results are padded with 0.
    """
    if k < 1:
        raise ValueError(f"k: expected at least 1, got {k}")
    dists, idx = call(_native.knn, {"p1": p1, "p2": p2}, [_listed(lengths1), _listed(lengths2)], k, norm)
    return dists, idx


def chamfer(
    x: Tensor, y: Tensor, *, x_lengths: Lengths = None, y_lengths: Lengths = None, norm: int = 2
) -> Tensor:
    """The chamfer distance between two batches of points, as a mean over the points and over the batch."""
    return call(_native.chamfer, {"x": x, "y": y}, [_listed(x_lengths), _listed(y_lengths)], norm)[0]


def chamfer_l1(x: Tensor, y: Tensor, *, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
    """The chamfer-L1 of papers: half the mean Euclidean distance each way, as a mean over the batch."""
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
    `T [N, 3]` and `fov` are those of `FoVPerspectiveCameras`. `size` is a side, or a height and a width.
    """
    inputs = {"verts": verts, "faces": faces, "R": R, "T": T}
    masks = call(_native.silhouette, inputs, fov, image_size(size), sigma)[0]
    return masks.reshape(masks.shape[:3])


def antialias(
    images: Tensor, verts: Tensor, faces: Tensor, R: Tensor, T: Tensor, *, fov: float = 60.0
) -> Tensor:
    """Smooths the edges of `images [N, H, W, C]` that a hard shader made of a mesh.

    The result has gradients to the vertices and cameras that move those edges. The other arguments are those
    of `silhouette`.
    """
    inputs = {"images": images, "verts": verts, "faces": faces, "R": R, "T": T}
    return call(_native.antialias, inputs, fov)[0]
