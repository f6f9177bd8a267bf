"""Areas, normals and edges of meshes, and the layouts of batches."""

import itertools

import torch
from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back


def lengths_of(first_idxs: Tensor, total: int) -> list[int]:
    """The number of rows of each batch element, from the first row of each."""
    lengths = [end - start for start, end in itertools.pairwise([*first_idxs.tolist(), total])]
    if min(lengths, default=0) < 0:
        raise ValueError(f"first_idxs: must rise, up to at most {total}")
    return lengths


def face_areas_normals_forward(verts: Tensor, faces: Tensor) -> tuple[Tensor, ...]:
    return evaluate(_native.face_areas_normals, {"verts": verts, "faces": faces})


def face_areas_normals_backward(
    grad_areas: Tensor, grad_normals: Tensor, verts: Tensor, faces: Tensor
) -> Tensor:
    return pull_back(
        _native.face_areas_normals, {"verts": verts}, {"faces": faces}, [grad_areas, grad_normals]
    )[0]


def packed_to_padded(inputs: Tensor, first_idxs: Tensor, max_size: int) -> Tensor:
    padded = evaluate(_native.packed_to_padded, {"inputs": inputs}, lengths_of(first_idxs, len(inputs)))[0]
    missing = max_size - padded.shape[1]
    if missing < 0:
        raise ValueError(f"max_size: is {max_size}, but an element has {padded.shape[1]} rows")
    return torch.nn.functional.pad(padded, (0, 0, 0, missing)) if missing else padded


def padded_to_packed(inputs: Tensor, first_idxs: Tensor, num_inputs: int) -> Tensor:
    return evaluate(_native.padded_to_packed, {"inputs": inputs}, lengths_of(first_idxs, num_inputs))[0]


def mesh_normal_consistency_find_verts(edge_num: Tensor) -> Tensor:
    return evaluate(_native.pairs_within_runs, {"edge_num": edge_num})[0]


@torch.no_grad()
def gather_scatter(values: Tensor, edges: Tensor, directed: bool, backward: bool) -> Tensor:
    """For each vertex, the sum of the values at the other ends of its edges."""
    starts, ends = edges.flip(1).unbind(1) if backward else edges.unbind(1)
    sums = torch.zeros_like(values).index_add_(0, starts, values[ends])
    return sums if directed else sums.index_add_(0, ends, values[starts])
