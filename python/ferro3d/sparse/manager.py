"""The coordinate manager, which holds the sets of voxels and points of a batch under keys."""

import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .._torch import call
from .enums import RegionType, SparseTensorOperationMode
from .kernels import KernelGenerator, PerAxis, Window, convert_to_int_list
from .voxel_sets import VoxelSet, cell_sizes, distinct

IndexPair = tuple[Tensor, Tensor]


class CoordinateMapKey:
    """A tensor stride and a name. Given only the width of the coordinates, it is empty until `set_key`."""

    def __init__(self, tensor_stride: int | Sequence[int], string_id: str = "") -> None:
        self._width = tensor_stride if isinstance(tensor_stride, int) else 1 + len(tensor_stride)
        self._stride = () if isinstance(tensor_stride, int) else tuple(map(int, tensor_stride))
        self._name = string_id

    def is_key_set(self) -> bool:
        return bool(self._stride)

    def set_key(self, tensor_stride: Sequence[int], string_id: str) -> None:
        self._stride, self._name = tuple(tensor_stride), string_id

    def get_key(self) -> tuple[list[int], str]:
        return list(self._stride), self._name

    def get_tensor_stride(self) -> list[int]:
        return list(self._stride)

    def get_coordinate_size(self) -> int:
        return self._width

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CoordinateMapKey) and (self._stride, self._name) == (
            other._stride,
            other._name,
        )

    def __hash__(self) -> int:
        return hash((self._stride, self._name))

    def __repr__(self) -> str:
        return f"coordinate map key:{list(self._stride)}" + (f":{self._name}" if self._name else "")


def _free_key(
    taken: Mapping[CoordinateMapKey, object], tensor_stride: Sequence[int], name: str
) -> CoordinateMapKey:
    """The key of this name or, if that is in use, of a numbered one."""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(len(taken))))
    return next(key for name in names if (key := CoordinateMapKey(tensor_stride, name)) not in taken)


def _pairs(sources: Tensor) -> IndexPair:
    """Turns the source of each row, or -1, into the sources and the rows that have one."""
    rows = (sources >= 0).nonzero()[:, 0]
    return sources[rows], rows


class CoordinateManager:
    """Its arguments after `D` configure MinkowskiEngine's hash tables, and are ignored."""

    def __init__(
        self,
        D: int = 0,
        num_threads: int = -1,
        coordinate_map_type: object = None,
        allocator_type: object = None,
        minkowski_algorithm: object = None,
    ) -> None:
        if D < 1:
            raise ValueError(f"D: expected the number of spatial axes, got {D}")
        self.D = D
        self.sets: dict[CoordinateMapKey, VoxelSet] = {}
        self._fields: dict[CoordinateMapKey, Tensor] = {}
        # The voxel of each point, for each pair of a field and a set.
        self._voxels_of_points: dict[tuple[CoordinateMapKey, CoordinateMapKey], Tensor] = {}
        # The batch indices of all that was inserted, and the set with a voxel for each, once that is needed.
        self._batch_columns: list[Tensor] = []
        self._origin: CoordinateMapKey | None = None

    def add(self, voxels: VoxelSet, name: str = "") -> CoordinateMapKey:
        """Keeps a set that was made from others of this manager."""
        key = _free_key(self.sets, voxels.tensor_stride, name)
        self.sets[key] = voxels
        return key

    def _note_batch(self, coordinates: Tensor) -> None:
        if coordinates.dim() != 2 or coordinates.shape[1] != 1 + self.D:
            raise ValueError(f"coordinates: expected shape [P, {1 + self.D}], got {list(coordinates.shape)}")
        self._batch_columns.append(coordinates[:, 0].detach().int().clone())
        self._origin = None

    def insert_and_map(
        self, coordinates: Tensor, tensor_stride: PerAxis = 1, string_id: str = ""
    ) -> tuple[CoordinateMapKey, IndexPair]:
        """Adds the voxels of integer rows.

        It also gives the first row of each voxel, and the voxel of each row.
        """
        self._note_batch(coordinates)
        voxels, first, inverse = distinct(coordinates, convert_to_int_list(tensor_stride, self.D))
        return self.add(voxels, string_id), (first, inverse)

    def insert_field(
        self, coordinates: Tensor, tensor_stride: PerAxis = 1, string_id: str = ""
    ) -> CoordinateMapKey:
        self._note_batch(coordinates)
        key = _free_key(self._fields, convert_to_int_list(tensor_stride, self.D), string_id)
        self._fields[key] = coordinates.detach() if coordinates.is_floating_point() else coordinates.float()
        return key

    def _key(self, key_or_stride: CoordinateMapKey | PerAxis) -> CoordinateMapKey:
        if isinstance(key_or_stride, CoordinateMapKey):
            return key_or_stride
        return self.get_unique_coordinate_map_key(key_or_stride)

    def get_unique_coordinate_map_key(self, tensor_stride: PerAxis) -> CoordinateMapKey:
        stride = convert_to_int_list(tensor_stride, self.D)
        keys = [key for key in self.sets if key.get_tensor_stride() == stride]
        if len(keys) != 1:
            raise ValueError(f"tensor_stride: {len(keys)} sets of voxels have the stride {stride}")
        return keys[0]

    def size(self, coordinate_map_key: CoordinateMapKey) -> int:
        return len(self.sets[coordinate_map_key])

    def get_coordinates(self, coords_key_or_tensor_strides: CoordinateMapKey | PerAxis) -> Tensor:
        return self.sets[self._key(coords_key_or_tensor_strides)].rows.clone()

    def get_coordinate_field(self, coords_key_or_tensor_strides: CoordinateMapKey) -> Tensor:
        return self._fields[coords_key_or_tensor_strides]

    # Sets that are made from others

    def stride(
        self, coordinate_map_key: CoordinateMapKey, stride: PerAxis, string_id: str = ""
    ) -> CoordinateMapKey:
        """The voxels, `stride` times as large, that contain these.

        A set that has the same key already is reused.
        """
        steps = convert_to_int_list(stride, self.D)
        own, name = coordinate_map_key.get_key()
        coarser = [size * step for size, step in zip(own, steps, strict=True)]
        key = CoordinateMapKey(coarser, string_id or name)
        if key not in self.sets:
            voxels = self.sets[coordinate_map_key]
            self.sets[key] = VoxelSet(voxels.run(voxels.native.strided, steps), coarser, voxels.device)
        return key

    def after(self, key: CoordinateMapKey, kernel: KernelGenerator, is_transposed: bool) -> CoordinateMapKey:
        """The voxels on which the result of a layer lies."""
        if not is_transposed and not kernel.expand_coordinates:
            return self.stride(key, kernel.kernel_stride)

        own, name = key.get_key()
        pairs = list(zip(cell_sizes(own), kernel.kernel_stride, strict=True))
        if is_transposed and any(size % step for size, step in pairs):
            raise ValueError(f"stride: {kernel.kernel_stride} does not divide the tensor stride {own}")
        stride = [size // step if is_transposed else size * step for size, step in pairs]

        # A transposed layer goes back to the voxels that there were before, if there were any.
        for known in [CoordinateMapKey(stride, name), CoordinateMapKey(stride)]:
            if known in self.sets and not kernel.expand_coordinates:
                return known
        voxels = self.sets[key]
        expanded = voxels.run(voxels.native.expanded, kernel.window(is_transposed))
        return self.add(VoxelSet(expanded, stride, voxels.device))

    def window(
        self, source: CoordinateMapKey, target: CoordinateMapKey, kernel: KernelGenerator, is_transposed: bool
    ) -> Window:
        """A kernel with the stride that leads from one set to another."""
        fine, coarse = (target, source) if is_transposed else (source, target)
        pairs = zip(cell_sizes(fine.get_tensor_stride()), cell_sizes(coarse.get_tensor_stride()), strict=True)
        return kernel.window(is_transposed, [max(1, large // small) for small, large in pairs])

    def origin(self) -> CoordinateMapKey:
        """A voxel at the origin for each batch index that occurs, in rising order."""
        if self._origin is None:
            indices = torch.cat(self._batch_columns).unique()
            self._batch_columns = [indices]
            rows = torch.nn.functional.pad(indices[:, None], (0, self.D))
            self._origin = self.add(distinct(rows, [0] * self.D)[0])
        return self._origin

    origin_field = origin

    def batch_indices(self) -> Tensor:
        return self.sets[self.origin()].rows[:, 0].long()

    def number_of_unique_batch_indices(self) -> int:
        return self.size(self.origin())

    def union_map(self, in_keys: Sequence[CoordinateMapKey], out_key: CoordinateMapKey) -> list[Tensor]:
        """Sets `out_key` to the voxels that any set has, and gives `[2, M]` pairs of old and new rows for
        each set.
        """
        sets = [self.sets[key] for key in in_keys]
        stride = sets[0].tensor_stride
        if any(voxels.tensor_stride != stride for voxels in sets):
            raise ValueError(f"in_keys: have different tensor strides, {list(in_keys)}")
        union, _, inverse = distinct(torch.cat([voxels.rows for voxels in sets]), stride)
        out_key.set_key(*self.add(union, "merge").get_key())
        new_rows = inverse.split([len(voxels) for voxels in sets])
        return [torch.stack([torch.arange(len(rows), device=rows.device), rows]) for rows in new_rows]

    # Maps between sets

    def kernel_map(
        self,
        in_key: CoordinateMapKey,
        out_key: CoordinateMapKey,
        stride: PerAxis = 1,
        kernel_size: PerAxis = 3,
        dilation: PerAxis = 1,
        region_type: RegionType = RegionType.HYPER_CUBE,
        region_offset: Tensor | None = None,
        is_transpose: bool = False,
        is_pool: bool = False,
    ) -> dict[int, Tensor]:
        """For each offset that pairs any voxels, `[2, M]` rows of the input and of the output."""
        kernel = KernelGenerator(
            kernel_size, stride, dilation, False, region_type, region_offset, dimension=self.D
        )
        in_key, out_key = self._key(in_key), self._key(out_key)
        source = self.sets[in_key]
        window = self.window(in_key, out_key, kernel, is_transpose)
        table = source.run(source.native.kernel_map, self.sets[out_key].native, window)
        by_offset = (torch.stack(_pairs(sources)).int() for sources in table.unbind(1))
        return {offset: pairs for offset, pairs in enumerate(by_offset) if pairs.numel()}

    get_kernel_map = kernel_map

    def stride_map(self, in_key: CoordinateMapKey, stride_key: CoordinateMapKey) -> IndexPair:
        """Rows of the finer set, and those of the coarser voxels that contain them."""
        fine = self.sets[in_key]
        containers, rows = _pairs(fine.run(fine.native.stride_map, self.sets[stride_key].native))
        return rows, containers

    def _rows_by_batch(self, batch_column: Tensor) -> tuple[Tensor, list[Tensor]]:
        indices = self.batch_indices()
        return indices, [(batch_column == index).nonzero()[:, 0] for index in indices.tolist()]

    def origin_map(self, key: CoordinateMapKey) -> tuple[Tensor, list[Tensor]]:
        """The batch indices, and the rows that have each."""
        return self._rows_by_batch(self.sets[key].rows[:, 0])

    def origin_field_map(self, key: CoordinateMapKey) -> tuple[Tensor, list[Tensor]]:
        return self._rows_by_batch(self._fields[key][:, 0])

    def interpolation_map_weight(
        self, key: CoordinateMapKey, samples: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each pair of a voxel and a sample that it is a corner for, and the weight of the pair."""
        corners, weights = call(self.sets[key].native.interpolation_map, {"samples": samples.detach()})
        voxels, pairs = _pairs(corners.flatten())
        return voxels.int(), (pairs // corners.shape[1]).int(), weights.flatten()[pairs]

    # Fields

    def field_to_sparse_insert_and_map(
        self,
        field_map_key: CoordinateMapKey,
        sparse_tensor_stride: PerAxis,
        sparse_tensor_string_id: str = "",
    ) -> tuple[CoordinateMapKey, IndexPair]:
        """As `insert_and_map`, for the voxels that contain the points of a field."""
        stride = convert_to_int_list(sparse_tensor_stride, self.D)
        cells = self._fields[field_map_key].floor().long()
        voxels, first, inverse = distinct(cells - cells % cells.new_tensor([1, *stride]), stride)
        key = self.add(voxels, sparse_tensor_string_id)
        self._voxels_of_points[field_map_key, key] = inverse
        return key, (first, inverse)

    def voxels_of_points(self, field_key: CoordinateMapKey, key: CoordinateMapKey) -> Tensor:
        """The row of the voxel that contains each point of a field, or -1."""
        if (field_key, key) not in self._voxels_of_points:
            self._voxels_of_points[field_key, key] = self.sets[key].find(
                self._fields[field_key].floor().long()
            )
        return self._voxels_of_points[field_key, key]

    def field_to_sparse_map(
        self, field_map_key: CoordinateMapKey, sparse_map_key: CoordinateMapKey
    ) -> IndexPair:
        """The voxels that contain points, and those points."""
        return _pairs(self.voxels_of_points(field_map_key, sparse_map_key))

    def get_field_to_sparse_map(
        self, field_map_key: CoordinateMapKey, sparse_map_key: CoordinateMapKey
    ) -> IndexPair:
        voxels, points = self.field_to_sparse_map(field_map_key, sparse_map_key)
        return points, voxels

    def exists_field_to_sparse(
        self, field_map_key: CoordinateMapKey, sparse_map_key: CoordinateMapKey
    ) -> bool:
        return (field_map_key, sparse_map_key) in self._voxels_of_points

    def field_to_sparse_keys(self, field_map_key: CoordinateMapKey) -> list[CoordinateMapKey]:
        return [key for field_key, key in self._voxels_of_points if field_key == field_map_key]

    def __repr__(self) -> str:
        return (
            "CoordinateManager("
            + ", ".join(f"{key}: {len(voxels)}" for key, voxels in self.sets.items())
            + ")"
        )


class _Shared:
    mode = SparseTensorOperationMode.SEPARATE_COORDINATE_MANAGER
    manager: CoordinateManager | None = None


def set_sparse_tensor_operation_mode(operation_mode: SparseTensorOperationMode) -> None:
    _Shared.mode = SparseTensorOperationMode(operation_mode)


def sparse_tensor_operation_mode() -> SparseTensorOperationMode:
    return _Shared.mode


def global_coordinate_manager() -> CoordinateManager | None:
    return _Shared.manager


def set_global_coordinate_manager(coordinate_manager: CoordinateManager | None) -> None:
    _Shared.manager = coordinate_manager


def clear_global_coordinate_manager() -> None:
    _Shared.manager = None


def default_manager(dimension: int) -> CoordinateManager:
    """The manager of a tensor that was given none."""
    if _Shared.mode == SparseTensorOperationMode.SEPARATE_COORDINATE_MANAGER:
        return CoordinateManager(dimension)
    _Shared.manager = _Shared.manager or CoordinateManager(dimension)
    return _Shared.manager
