"""Serves our modules under the names that existing code imports."""

import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# Code also imports from MinkowskiEngine's files by name. The package has all that those files define.
_MINKOWSKI_FILES = [
    "MinkowskiCommon",
    "MinkowskiCoordinateManager",
    "MinkowskiKernelGenerator",
    "MinkowskiNonlinearity",
    "MinkowskiNormalization",
    "MinkowskiOps",
    "MinkowskiPooling",
    "MinkowskiSparseTensor",
    "MinkowskiTensor",
    "MinkowskiTensorField",
]
_SERVED = {
    "pytorch3d._C": "ferro3d._pytorch3d",
    "MinkowskiEngine": "ferro3d.sparse",
    "MinkowskiEngine.MinkowskiFunctional": "ferro3d.sparse.functional",
    "MinkowskiEngine.modules": "ferro3d.sparse.modules",
    "MinkowskiEngine.modules.resnet_block": "ferro3d.sparse.modules.resnet_block",
    "MinkowskiEngine.modules.senet_block": "ferro3d.sparse.modules.senet_block",
    "MinkowskiEngine.utils": "ferro3d.sparse.utils",
    "MinkowskiEngine.utils.collation": "ferro3d.sparse.utils.collation",
    "MinkowskiEngine.utils.init": "ferro3d.sparse.utils.init",
    "MinkowskiEngine.utils.quantization": "ferro3d.sparse.utils.quantization",
    **{f"MinkowskiEngine.{name}": "ferro3d.sparse" for name in _MINKOWSKI_FILES},
}


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _SERVED else None

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever is in `sys.modules` afterwards, so both names share one set of classes.
        sys.modules[module.__name__] = importlib.import_module(_SERVED[module.__name__])


def install() -> None:
    """Serves `pytorch3d._C` and `MinkowskiEngine` to later imports, even if the real ones are installed.

    Calling it again does nothing. It raises `RuntimeError` if a real one has been imported already.
    """
    if any(isinstance(finder, _Importer) for finder in sys.meta_path):
        return
    for name in ["pytorch3d._C", "MinkowskiEngine"]:
        if name in sys.modules:
            raise RuntimeError(f"{name} has been imported already; call ferro3d.install() before that")
    sys.meta_path.insert(0, _Importer())
