"""Runs a script with ferro3d in place of the compiled parts of PyTorch3D and MinkowskiEngine.

usage: python -m ferro3d SCRIPT [ARGUMENTS...]
       python -m ferro3d -m MODULE [ARGUMENTS...]
       python -m ferro3d doctor
"""

import os
import runpy
import sys

from ._doctor import report
from ._install import install


def main(arguments: list[str]) -> int:
    if arguments == ["doctor"]:
        print("\n".join(report()))
        return 0
    if arguments in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if arguments in ([], ["-m"]):
        print(__doc__, file=sys.stderr)
        return 2

    # `ferro3d.pth` reads this, so that the workers and ranks that the script starts are served too.
    os.environ["FERRO3D_INSTALL"] = "1"
    install()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        return 0

    script = arguments[0]
    if not os.path.exists(script):
        print(f"ferro3d: cannot open the script {script!r}: no such file", file=sys.stderr)
        return 2
    sys.argv = arguments
    # Python puts a script's folder first on the path, where `-m` has put the working directory.
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    runpy.run_path(os.path.abspath(script), run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
