"""Scripts, workers and ranks, each in a process of its own."""

import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=900)


def output_of(*arguments):
    finished = python(*arguments)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_importing_changes_nothing_and_needs_no_torch():
    check = "import sys, importlib.util, ferro3d; assert not importlib.util.find_spec('MinkowskiEngine')"
    output_of(
        "-c", f"{check}; assert ferro3d.chamfer([[0.0]], [[2.0]]) == 8; assert 'torch' not in sys.modules"
    )


def test_a_script_gets_its_arguments_its_folder_and_its_status(tmp_path):
    (tmp_path / "sibling.py").write_text("STATUS = 7")
    (tmp_path / "my script.py").write_text(
        "import sys, sibling\nprint(__name__, sys.argv[1:])\nsys.exit(sibling.STATUS)"
    )
    finished = python("-m", "ferro3d", tmp_path / "my script.py", "--help", "a b")
    assert (finished.returncode, finished.stdout) == (7, "__main__ ['--help', 'a b']\n")
    assert "no such file" in python("-m", "ferro3d", tmp_path / "absent.py").stderr


def test_doctor_reports_torch_and_pytorch3d():
    report = output_of("-m", "ferro3d", "doctor")
    assert "cpu: " in report and "torch: 2." in report and "PyTorch3D: 0.7." in report


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_of_an_unchanged_script_are_served(method):
    if method == "spawn" and not any(
        Path(folder, "ferro3d.pth").exists() for folder in site.getsitepackages()
    ):
        pytest.skip("NOT RUN: the wheel is not installed in site-packages")
    assert output_of("-m", "ferro3d", PROGRAMS / "workers.py", method) == "4 batches agree\n"


def test_two_ranks_give_the_weights_of_one_process(tmp_path):
    assert output_of(PROGRAMS / "ranks.py", tmp_path / "store") == "the weights agree\n"


def test_memory_is_flat():
    steps = 5000 if "FERRO3D_LONG" in os.environ else 300
    growth_in_megabytes = float(output_of("-m", "ferro3d", PROGRAMS / "soak.py", steps))
    assert growth_in_megabytes < 4
