"""What `python -m ferro3d doctor` prints."""

import importlib
import importlib.machinery
import importlib.util
import platform
from collections.abc import Iterator

from . import _native


def report() -> Iterator[str]:
    yield f"ferro3d {_native.VERSION}, on Python {platform.python_version()}"
    yield "devices:"
    for line in _native.describe_devices():
        yield f"  {line}"
    yield f"torch: {_describe_torch()}"
    yield f"PyTorch3D: {_describe_pytorch3d()}"


def _describe_torch() -> str:
    try:
        import torch
    except (ImportError, OSError) as error:
        return f"unavailable ({error}); ferro3d's own functions still take NumPy arrays"

    if torch.version.cuda is None:
        return f"{torch.__version__}, built without CUDA"
    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return f"{torch.__version__}, built for CUDA {torch.version.cuda}, sees {', '.join(gpus) or 'no GPU'}"


def _describe_pytorch3d() -> str:
    if importlib.util.find_spec("pytorch3d") is None:
        return "not found; install it without its extension, with PYTORCH3D_NO_EXTENSION=1"

    package = importlib.import_module("pytorch3d")
    folders = list(package.__path__)
    is_compiled = importlib.machinery.PathFinder.find_spec("_C", folders) is not None
    extension = (
        "its compiled module is there, and is not used" if is_compiled else "it has no compiled module"
    )
    return f"{getattr(package, '__version__', 'an unknown version')} in {folders[0]}; {extension}"
