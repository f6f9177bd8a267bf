"""The constants that PyTorch3D reads on import, and an error in place of Pulsar's renderer."""

from typing import NoReturn

import torch

EPS = 1e-6
MAX_FLOAT = torch.finfo(torch.float32).max
MAX_INT = 2**31 - 1
MAX_UINT = 2**32 - 1
MAX_USHORT = 2**16 - 1
PULSAR_MAX_GRAD_SPHERES = 128


def _refuse() -> NoReturn:
    raise NotImplementedError(
        "ferro3d does not serve Pulsar's native renderer; use PyTorch3D's PointsRenderer, "
        "or ferro3d's SphereRenderer in Rust"
    )


class PulsarRenderer:
    def __init__(self, *arguments: object) -> None:
        _refuse()


def pulsar_sphere_ids_from_result_info_nograd(result_info: torch.Tensor) -> NoReturn:
    _refuse()
