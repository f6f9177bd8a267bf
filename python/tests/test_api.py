"""The names and the signatures that the package promises.

After a deliberate change, run this file with the package installed, which writes `api.txt` again.
"""

import dataclasses
import inspect
from pathlib import Path

import ferro3d

SNAPSHOT = Path(__file__).with_name("api.txt")


def signature(function):
    """It leaves out the annotations, which each version of Python prints in its own way."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])


def described_api():
    lines = []
    for name in sorted(ferro3d.__all__):
        item = getattr(ferro3d, name)
        lines.append(f"{name}{signature(item)}")
        if dataclasses.is_dataclass(item):
            lines += [f"    {field.name}" for field in dataclasses.fields(item)]
        if inspect.isclass(item):
            methods = inspect.getmembers(item, inspect.isfunction)
            lines += [f"    {key}{signature(method)}" for key, method in methods if not key.startswith("_")]
    return lines


def test_the_api_is_that_of_the_snapshot():
    assert described_api() == SNAPSHOT.read_text().splitlines()


def test_a_star_import_of_minkowski_engine_gives_only_its_names():
    names = {}
    exec("from MinkowskiEngine import *", names)
    assert {"SparseTensor", "MinkowskiConvolution", "MinkowskiFunctional", "utils"} <= names.keys()
    assert not {"sys", "base", "manager", "kernels", "platform", "Tensor"} & names.keys()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(described_api()) + "\n")
