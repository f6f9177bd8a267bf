import ferro3d
import pytest
import torch

ferro3d.install()

_NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="NOT RUN: torch sees no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=_NO_GPU)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
