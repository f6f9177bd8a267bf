"""Joining the clouds of a batch."""

import itertools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch


def batched_coordinates(
    coords: Sequence[Any], dtype: torch.dtype = torch.int32, device: Any = None
) -> torch.Tensor:
    """Joins arrays `[P, D]` into `[ΣP, 1 + D]`, with the batch index first.

    For integers, they are rounded down.
    """
    parts = []
    for index, cloud in enumerate(map(torch.as_tensor, coords)):
        if cloud.dim() != 2 or cloud.shape[1:] != coords[0].shape[1:]:
            raise ValueError(f"coords: element {index} has shape {list(cloud.shape)}, and all must be [P, D]")
        if cloud.is_floating_point() and not dtype.is_floating_point:
            cloud = cloud.floor()
        parts.append(torch.nn.functional.pad(cloud.to(dtype), (1, 0), value=index))
    return torch.cat(parts).to(device or "cpu")


def sparse_collate(
    coords: Sequence[Any],
    feats: Sequence[Any],
    labels: Sequence[Any] | None = None,
    dtype: torch.dtype = torch.int32,
    device: Any = None,
) -> tuple[Any, ...]:
    """Joins the coordinates, the features and any labels. Labels that are not arrays stay a list."""
    if [len(cloud) for cloud in coords] != [len(features) for features in feats]:
        raise ValueError("feats: expected a row for each row of coords")
    coordinates = batched_coordinates(coords, dtype, device or torch.as_tensor(coords[0]).device)
    features = torch.cat([torch.as_tensor(features) for features in feats])
    if labels is None:
        return coordinates, features
    if isinstance(labels[0], (np.ndarray, torch.Tensor)):
        return coordinates, features, torch.cat([torch.as_tensor(values) for values in labels])
    return coordinates, features, list(labels)


def batch_sparse_collate(
    data: Sequence[Sequence[Any]], dtype: torch.dtype = torch.int32, device: Any = None
) -> tuple[Any, ...]:
    """A `collate_fn` for items of coordinates, features and perhaps labels."""
    coords, feats, *labels = zip(*data, strict=True)
    return sparse_collate(coords, feats, labels[0] if labels else None, dtype, device)


class SparseCollation:
    """As `batch_sparse_collate`, but a batch ends before the item that takes it over `limit_numpoints`."""

    def __init__(
        self, limit_numpoints: int = -1, dtype: torch.dtype = torch.int32, device: Any = None
    ) -> None:
        self.limit_numpoints = limit_numpoints
        self.dtype = dtype
        self.device = device

    def __call__(self, list_data: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
        totals = itertools.accumulate(len(item[0]) for item in list_data)
        fitting = sum(self.limit_numpoints <= 0 or total <= self.limit_numpoints for total in totals)
        if fitting == 0:
            raise ValueError(f"limit_numpoints: is {self.limit_numpoints}, and the first item alone has more")
        if fitting < len(list_data):
            logging.warning(
                "only %d of %d items fit in %d points", fitting, len(list_data), self.limit_numpoints
            )
        return batch_sparse_collate(list_data[:fitting], self.dtype, self.device)
