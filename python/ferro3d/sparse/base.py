"""What sparse tensors and tensor fields share: rows of features, on coordinates that a manager holds."""

import abc
import copy
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from .enums import SparseTensorQuantizationMode
from .manager import CoordinateManager, CoordinateMapKey, default_manager

Self = TypeVar("Self", bound="Tensor")
Arithmetic = Callable[[Any, Any], torch.Tensor]


class Tensor(abc.ABC):
    _F: torch.Tensor
    _C: torch.Tensor | None
    _manager: CoordinateManager
    coordinate_key: CoordinateMapKey
    quantization_mode: SparseTensorQuantizationMode

    def _start(
        self,
        features: torch.Tensor,
        coordinates: torch.Tensor | None,
        key: CoordinateMapKey | None,
        manager: CoordinateManager | None,
        device: Any,
    ) -> torch.Tensor | None:
        """Checks the arguments of a constructor, and keeps the features and the manager.

        It gives the coordinates.
        """
        if not isinstance(features, torch.Tensor) or features.dim() != 2:
            raise ValueError("features: expected a tensor [P, C]")
        self._F = features if device is None else features.to(device)
        self._C = None
        if coordinates is None:
            if key is None or manager is None:
                raise ValueError("coordinates: give either these, or a key and its coordinate_manager")
            self._manager, self.coordinate_key = manager, key
            return None

        if key is not None:
            raise ValueError("coordinates: give either these or a key, and not both")
        if (
            not isinstance(coordinates, torch.Tensor)
            or coordinates.dim() != 2
            or len(coordinates) != len(features)
        ):
            raise ValueError(f"coordinates: expected a tensor [{len(features)}, 1 + D]")
        self._manager = manager or default_manager(coordinates.shape[1] - 1)
        return coordinates.to(self._F.device)

    @abc.abstractmethod
    def _read_coordinates(self) -> torch.Tensor: ...

    @property
    @abc.abstractmethod
    def decomposition_permutations(self) -> list[torch.Tensor]:
        """The rows of each batch element."""

    def with_features(self: Self, features: torch.Tensor) -> Self:
        """Other features on the same coordinates."""
        result = copy.copy(self)
        result._F = features
        return result

    @property
    def coordinate_manager(self) -> CoordinateManager:
        return self._manager

    @property
    def features(self) -> torch.Tensor:
        return self._F

    @property
    def coordinates(self) -> torch.Tensor:
        if self._C is None:
            self._C = self._read_coordinates()
        return self._C

    @property
    def dimension(self) -> int:
        return self._manager.D

    F = features
    C = coordinates
    D = dimension

    @property
    def tensor_stride(self) -> list[int]:
        return self.coordinate_key.get_tensor_stride()

    # Batch elements

    @property
    def _batchwise_row_indices(self) -> list[torch.Tensor]:
        return self.decomposition_permutations

    @property
    def decomposed_coordinates(self) -> list[torch.Tensor]:
        return [self.coordinates[rows, 1:] for rows in self.decomposition_permutations]

    @property
    def decomposed_features(self) -> list[torch.Tensor]:
        return [self._F[rows] for rows in self.decomposition_permutations]

    @property
    def decomposed_coordinates_and_features(self) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        return self.decomposed_coordinates, self.decomposed_features

    def coordinates_at(self, batch_index: int) -> torch.Tensor:
        return self.coordinates[self.coordinates[:, 0] == batch_index, 1:]

    def features_at(self, batch_index: int) -> torch.Tensor:
        return self._F[self.coordinates[:, 0] == batch_index]

    def coordinates_and_features_at(self, batch_index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.coordinates_at(batch_index), self.features_at(batch_index)

    # What the features have, as any tensor does. As in MinkowskiEngine, conversions change this object.

    @property
    def shape(self) -> torch.Size:
        return self._F.shape

    @property
    def device(self) -> torch.device:
        return self._F.device

    @property
    def dtype(self) -> torch.dtype:
        return self._F.dtype

    @property
    def requires_grad(self) -> bool:
        return self._F.requires_grad

    def requires_grad_(self: Self, requires_grad: bool = True) -> Self:
        self._F.requires_grad_(requires_grad)
        return self

    def size(self) -> torch.Size:
        return self._F.size()

    def get_device(self) -> int:
        return self._F.get_device()

    def float(self: Self) -> Self:
        self._F = self._F.float()
        return self

    def double(self: Self) -> Self:
        self._F = self._F.double()
        return self

    def detach(self: Self) -> Self:
        self._F = self._F.detach()
        return self

    def __len__(self) -> int:
        return len(self._F)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(\n  coordinates={self.C}\n  features={self._F}\n  {self.coordinate_key})"
        )

    # Arithmetic

    def _operand(self, other: Any) -> Any:
        """The features of a tensor that must have these coordinates, or else a dense tensor or a number as it
        is.
        """
        if not isinstance(other, Tensor):
            return other
        if type(other) is not type(self) or other._manager is not self._manager:
            raise ValueError("the tensors must be of one kind, and share their coordinate_manager")
        if other.coordinate_key != self.coordinate_key:
            raise ValueError(
                f"the tensors must have one key, not {self.coordinate_key} and {other.coordinate_key}"
            )
        return other._F

    def _combined(self: Self, other: Any, arithmetic: Arithmetic) -> Self:
        return self.with_features(arithmetic(self._F, self._operand(other)))

    def _updated(self: Self, other: Any, arithmetic: Arithmetic) -> Self:
        self._F = arithmetic(self._F, self._operand(other))
        return self

    def __add__(self: Self, other: Any) -> Self:
        return self._combined(other, operator.add)

    def __sub__(self: Self, other: Any) -> Self:
        return self._combined(other, operator.sub)

    def __mul__(self: Self, other: Any) -> Self:
        return self._combined(other, operator.mul)

    def __truediv__(self: Self, other: Any) -> Self:
        return self._combined(other, operator.truediv)

    def __pow__(self: Self, power: Any) -> Self:
        return self.with_features(self._F**power)

    def __iadd__(self: Self, other: Any) -> Self:
        return self._updated(other, operator.iadd)

    def __isub__(self: Self, other: Any) -> Self:
        return self._updated(other, operator.isub)

    def __imul__(self: Self, other: Any) -> Self:
        return self._updated(other, operator.imul)
