"""MinkowskiEngine's questions about the machine, which torch answers here."""

import torch

from .._doctor import report


def is_cuda_available() -> bool:
    return torch.cuda.is_available()


def cuda_version() -> int:
    """torch's CUDA version as `1000 * major + 10 * minor`, or -1."""
    if torch.version.cuda is None:
        return -1
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    return 1000 * major + 10 * minor


def get_gpu_memory_info() -> tuple[int, int]:
    return torch.cuda.mem_get_info() if is_cuda_available() else (0, 0)


def set_gpu_allocator(backend: object) -> None:
    """Does nothing, as memory always comes from torch."""


def print_diagnostics() -> None:
    print("\n".join(report()))


cudart_version = cuda_version
set_memory_manager_backend = set_gpu_allocator
