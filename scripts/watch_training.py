"""Run the training loop of docs/tch.md on Linux, and fail unless its loss falls and its memory stays flat."""

from __future__ import annotations

import fcntl
import subprocess
import sys
from pathlib import Path

WARM_STEP, LATE_STEP = 200, 9700
MOST_GROWTH_KB = 2000


def resident_kb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])


def main(program: str) -> None:
    losses: list[float] = []
    memory: list[int] = []
    with subprocess.Popen([program], stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout is not None
        # A small pipe keeps the program from running far ahead of us, and so from ending unmeasured.
        fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
        for step, line in enumerate(process.stdout):
            losses.append(float(line.split()[-1]))
            if step in (WARM_STEP, LATE_STEP):
                memory.append(resident_kb(process.pid))
    if process.returncode:
        sys.exit(f"{program} exited with {process.returncode}")
    print(f"{len(losses)} steps; loss {losses[0]} to {losses[-1]}; memory {memory[0]} to {memory[1]} kB")
    if losses[-1] > losses[0] / 10 or memory[1] - memory[0] > MOST_GROWTH_KB:
        sys.exit("the loss did not fall, or memory grew")


if __name__ == "__main__":
    main(sys.argv[1])
