"""Features on voxels, and features on points. Each can be made from the other."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _native
from .._torch import call
from .base import Arithmetic, Tensor
from .enums import SparseTensorQuantizationMode as Mode
from .kernels import PerAxis, convert_to_int_tensor
from .manager import CoordinateManager, CoordinateMapKey
from .voxel_sets import VoxelSet, cell_sizes, gathered, pooled

_REDUCTIONS = {Mode.UNWEIGHTED_AVERAGE: "avg", Mode.UNWEIGHTED_SUM: "sum", Mode.MAX_POOL: "max"}


def _quantized(features: torch.Tensor, voxels: torch.Tensor, count: int, mode: Mode) -> torch.Tensor:
    """The features of `count` voxels, from those of points and the voxel of each, which may be -1."""
    if mode in _REDUCTIONS:
        return pooled(features, voxels, count, _REDUCTIONS[mode])
    if mode != Mode.RANDOM_SUBSAMPLE:
        raise ValueError(f"quantization_mode: {mode.name} cannot merge the points of a voxel")

    # MinkowskiEngine's CPU takes the first point of each voxel too.
    points = torch.arange(len(voxels), device=voxels.device)
    first = voxels.new_full((1 + count,), -1).scatter_reduce(
        0, voxels + 1, points, "amin", include_self=False
    )
    return gathered(features, first[1:])


class SparseTensor(Tensor):
    """Features `[M, C]` on distinct voxels. Rows keep the order in which their coordinates first occur."""

    def __init__(
        self,
        features: torch.Tensor,
        coordinates: torch.Tensor | None = None,
        tensor_stride: PerAxis = 1,
        coordinate_map_key: CoordinateMapKey | None = None,
        coordinate_manager: CoordinateManager | None = None,
        quantization_mode: Mode = Mode.RANDOM_SUBSAMPLE,
        allocator_type: object = None,
        minkowski_algorithm: object = None,
        requires_grad: bool | None = None,
        device: Any = None,
    ) -> None:
        self.quantization_mode = quantization_mode
        coordinates = self._start(features, coordinates, coordinate_map_key, coordinate_manager, device)
        if coordinates is not None:
            cells = coordinates.floor().long() if coordinates.is_floating_point() else coordinates
            self.coordinate_key, maps = self._manager.insert_and_map(cells, tensor_stride)
            self.unique_index, self.inverse_mapping = maps
            if len(self.unique_index) < len(cells):
                self._F = _quantized(self._F, self.inverse_mapping, len(self.unique_index), quantization_mode)
        if len(self._F) != len(self.voxels):
            raise ValueError(f"features: has {len(self._F)} rows, for {len(self.voxels)} voxels")
        if requires_grad is not None:
            self._F.requires_grad_(requires_grad)

    @property
    def coordinate_map_key(self) -> CoordinateMapKey:
        return self.coordinate_key

    @property
    def voxels(self) -> VoxelSet:
        return self._manager.sets[self.coordinate_key]

    @property
    def decomposition_permutations(self) -> list[torch.Tensor]:
        return self._manager.origin_map(self.coordinate_key)[1]

    def _read_coordinates(self) -> torch.Tensor:
        return self._manager.get_coordinates(self.coordinate_key)

    def _combined(self, other: Any, arithmetic: Arithmetic) -> "SparseTensor":
        is_sibling = isinstance(other, SparseTensor) and other._manager is self._manager
        if not is_sibling or other.coordinate_key == self.coordinate_key:
            return super()._combined(other, arithmetic)

        # The result lies on the union. A voxel that `other` lacks keeps its features, even in a product.
        key = CoordinateMapKey(1 + self.dimension)
        (_, own_rows), (_, other_rows) = self._manager.union_map(
            [self.coordinate_key, other.coordinate_key], key
        )
        features = self._F.new_zeros(self._manager.size(key), self._F.shape[1]).index_copy(
            0, own_rows, self._F
        )
        features = features.index_copy(0, other_rows, arithmetic(features[other_rows], other.F))
        return on(self._manager, key, features)

    # Back to points

    def features_at_coordinates(self, query_coordinates: torch.Tensor) -> torch.Tensor:
        """The features at float rows `[P, 1 + D]`, blended linearly. An empty voxel counts as zeros."""
        inputs = {"features": self._F, "query_coordinates": query_coordinates.detach().float()}
        return call(self.voxels.native.interpolate, inputs)[0]

    def interpolate(self, X: "TensorField") -> "TensorField":
        return X.with_features(self.features_at_coordinates(X.coordinates))

    def slice(self, X: "TensorField | SparseTensor") -> "TensorField":
        """Gives each point that `X` was made from the features of the voxel that contains it, or zeros."""
        if isinstance(X, TensorField):
            if X.coordinate_manager is not self._manager:
                raise ValueError("X: must share the coordinate_manager of this tensor")
            return X.with_features(gathered(self._F, X.inverse_mapping(self.coordinate_key)))
        cells = X.coordinates[X.inverse_mapping]
        features = gathered(self._F, self.voxels.find(cells))
        return TensorField(
            features, cells, coordinate_manager=self._manager, quantization_mode=self.quantization_mode
        )

    def cat_slice(self, X: "TensorField | SparseTensor") -> "TensorField":
        """As `slice`, followed by the features of `X`."""
        sliced = self.slice(X)
        own = X.features if isinstance(X, TensorField) else X.features[X.inverse_mapping]
        return sliced.with_features(torch.cat([sliced.features, own], 1))

    # To torch's tensors

    def _cells(self, corner: torch.Tensor, contract: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows counted from a corner, in voxels if `contract`, and the tensor stride."""
        stride = torch.tensor(cell_sizes(self.tensor_stride), dtype=torch.int32)
        steps, corner = stride.to(self.device), corner.to(self.device)
        if (corner % steps).any():
            raise ValueError(
                f"the least coordinates {corner.tolist()} must be multiples of the tensor stride"
            )
        cells = self.coordinates.long()
        cells[:, 1:] = (cells[:, 1:] - corner) // (steps if contract else 1)
        if (cells < 0).any():
            raise ValueError(f"a coordinate is below {corner.tolist()}; give a lesser min_coordinate")
        return cells, stride

    def dense(
        self, shape: Sequence[int] | None = None, min_coordinate: PerAxis = None, contract_stride: bool = True
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """A tensor `[N, C, ...]`, the least coordinates and the stride. By default the grid starts at 0."""
        corner = convert_to_int_tensor(0 if min_coordinate is None else min_coordinate, self.dimension)[None]
        cells, stride = self._cells(corner, contract_stride)
        if shape is None and len(self) == 0:
            raise ValueError("shape: is needed for a tensor without voxels")
        batch_size, *sides = (cells.amax(0) + 1).tolist() if shape is None else (shape[0], *shape[2:])

        grid = self._F.new_zeros(batch_size, self._F.shape[1], *sides)
        grid.movedim(1, -1)[cells.unbind(1)] = self._F
        if min_coordinate is None and len(self) > 0:
            corner = self.coordinates[:, 1:].amin(0, keepdim=True)
        return grid, corner.to(self.device), stride

    def sparse(
        self,
        min_coords: torch.Tensor | None = None,
        max_coords: torch.Tensor | None = None,
        contract_coords: bool = True,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """A COO tensor `[N, ..., C]`, the least coordinates and the stride."""
        corner = (
            self.coordinates[:, 1:].amin(0, keepdim=True) if min_coords is None else min_coords.view(1, -1)
        )
        cells, stride = self._cells(corner, contract_coords)
        unit = stride if contract_coords else 1
        corner = corner.cpu() // unit
        size = (cells.amax(0) + 1).tolist()
        if max_coords is not None:
            size[1:] = (max_coords.cpu() // unit - corner + 1).flatten().tolist()
        coo = torch.sparse_coo_tensor(cells.t(), self._F, (*size, self._F.shape[1]), check_invariants=True)
        return coo, corner, stride


def on(manager: CoordinateManager, key: CoordinateMapKey, features: torch.Tensor) -> SparseTensor:
    return SparseTensor(features, coordinate_map_key=key, coordinate_manager=manager)


class TensorField(Tensor):
    """Features `[P, C]` on points, whose coordinates `[P, 1 + D]` are floats in units of voxels."""

    def __init__(
        self,
        features: torch.Tensor,
        coordinates: torch.Tensor | None = None,
        tensor_stride: PerAxis = 1,
        coordinate_field_map_key: CoordinateMapKey | None = None,
        coordinate_manager: CoordinateManager | None = None,
        quantization_mode: Mode = Mode.UNWEIGHTED_AVERAGE,
        allocator_type: object = None,
        minkowski_algorithm: object = None,
        requires_grad: bool | None = None,
        device: Any = None,
    ) -> None:
        self.quantization_mode = quantization_mode
        self._C = self._start(features, coordinates, coordinate_field_map_key, coordinate_manager, device)
        if self._C is not None:
            self.coordinate_key = self._manager.insert_field(self._C, tensor_stride)
        if requires_grad is not None:
            self._F.requires_grad_(requires_grad)

    @property
    def coordinate_field_map_key(self) -> CoordinateMapKey:
        return self.coordinate_key

    @property
    def decomposition_permutations(self) -> list[torch.Tensor]:
        return self._manager.origin_field_map(self.coordinate_key)[1]

    def _read_coordinates(self) -> torch.Tensor:
        return self._manager.get_coordinate_field(self.coordinate_key)

    def inverse_mapping(self, sparse_tensor_map_key: CoordinateMapKey) -> torch.Tensor:
        """The row of the voxel that contains each point, or -1."""
        return self._manager.voxels_of_points(self.coordinate_key, sparse_tensor_map_key)

    def sparse(
        self,
        tensor_stride: PerAxis = 1,
        coordinate_map_key: CoordinateMapKey | None = None,
        quantization_mode: Mode | None = None,
    ) -> SparseTensor:
        """Merges the points of each voxel, on the voxels that have points or else on those of a key."""
        manager = self._manager
        key = (
            coordinate_map_key
            or manager.field_to_sparse_insert_and_map(self.coordinate_key, tensor_stride)[0]
        )
        mode = quantization_mode or self.quantization_mode
        return on(manager, key, _quantized(self._F, self.inverse_mapping(key), manager.size(key), mode))

    def splat(self) -> SparseTensor:
        """Shares out each point's features among the voxels around it, by the weights of linear
        interpolation.
        """
        features, native = call(
            _native.splat, {"features": self._F, "coordinates": self.coordinates.detach().float()}
        )
        return on(
            self._manager, self._manager.add(VoxelSet(native, [1] * self.dimension, self.device)), features
        )
