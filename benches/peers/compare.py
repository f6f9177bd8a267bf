"""Time ferro3d and its peers in turns, and print the table of docs/performance.md.

usage: compare.py INPUTS_DIR WORKLOAD [WORKLOAD ...]
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROUNDS = 5


def timings(command: list[str]) -> dict[str, float]:
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {row["peer"]: row["seconds"] for row in map(json.loads, output.splitlines())}


def main(inputs: str, workloads: list[str]) -> None:
    peers = [sys.executable, str(Path(__file__).with_name("time_peers.py")), inputs]
    ours = ["cargo", "bench", "--quiet", "--bench", "peers", "--", inputs]
    print("| Workload | Fastest peer | ferro3d | Speed-up (range) |\n|---|---|---|---|")
    for workload in workloads:
        times: dict[str, list[float]] = defaultdict(list)
        for command in [peers, ours] * ROUNDS:
            for name, seconds in timings([*command, workload]).items():
                times[name].append(seconds)
        median = {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}
        peer = min((name for name in times if not name.startswith("ferro3d")), key=median.__getitem__)
        for name in (name for name in times if name.startswith("ferro3d")):
            ratios = sorted(theirs / own for theirs, own in zip(times[peer], times[name]))
            speed_up = f"{statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})"
            print(
                f"| `{workload}` | {peer} {median[peer]:.1f} ms | {name} {median[name]:.1f} ms | {speed_up} |"
            )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
