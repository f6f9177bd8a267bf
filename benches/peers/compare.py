"""Time ferro3d and its peers in turns, and print the table of docs/performance.md.

Peers that need different Pythons are timed by naming each with --python. Without MODELS, the
inputs are made from the project's own assets.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from chart import Row, chart

ROUNDS = 5
# A peer that takes more seconds than this, or is far behind another, is timed in the first round only.
SLOW = 5

Timings = dict[tuple[str, str], float]


def timings(command: list[str]) -> Timings:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {(row["workload"], row["peer"]): row["seconds"] for row in map(json.loads, output.splitlines())}


def rounds(workload: str, ours: list[str], peers: list[list[str]]) -> dict[str, list[float]]:
    """Each contender's time in each round."""
    times: dict[str, list[float]] = defaultdict(list)
    commands = [*peers, ours]
    for _ in range(ROUNDS):
        results = [timings([*command, workload]) for command in commands]
        for result in results:
            for (_, name), seconds in result.items():
                times[name].append(seconds)
        best = min((min(times[name]) for name in times if not name.startswith("ferro3d")), default=0)
        contends = [min(result.values(), default=SLOW) < min(SLOW, 3 * best) for result in results]
        commands = [command for command, again in zip(commands, contends) if again or command is ours]
    return {name: (seconds * ROUNDS)[:ROUNDS] for name, seconds in times.items()}


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.{1 if seconds < 0.1 else 0}f} ms"


def rows(workload: str, times: dict[str, list[float]]) -> list[Row]:
    """Prints a line for each of ferro3d's back ends."""
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    ours = [name for name in times if name.startswith("ferro3d")]
    peer = min((name for name in times if name not in ours), key=median.__getitem__, default=None)
    if peer is None:
        print(f"not run: {workload} has no peer here", file=sys.stderr)
        return []
    pytorch3d = next((duration(median[name]) for name in median if name.startswith("pytorch3d")), "")
    found = []
    for name in ours:
        ratios = sorted(theirs / own for theirs, own in zip(times[peer], times[name]))
        label = workload + name.removeprefix("ferro3d").removesuffix("-cpu").replace("-", " ")
        row = Row(label, peer.removesuffix("-cpu"), statistics.median(ratios))
        low, speed_up, high = (f"{r:.{1 if r < 100 else 0}f}" for r in [ratios[0], row.speed_up, ratios[-1]])
        cells = [pytorch3d, f"{row.peer} {duration(median[peer])}", duration(median[name])]
        print(f"| `{label}` | {' | '.join(cells)} | {speed_up} ({low} to {high}) |", flush=True)
        found.append(row)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", help="the folder of inputs, which is filled if it has none")
    parser.add_argument("workloads", nargs="*", help="by default, all")
    parser.add_argument("--models", help="the folder of public models")
    parser.add_argument("--python", action="append", help="a Python that has peers; by default, this one")
    parser.add_argument("--features", default="", help="`torch` adds the steps in tch, and libtorch's peers")
    parser.add_argument("--chart", type=Path, help="where to write a chart, as SVG")
    arguments = parser.parse_args()

    ours = ["cargo", "bench", "--quiet", "--features", arguments.features, "--bench", "peers", "--"]
    ours += [arguments.inputs, *(["--models", arguments.models] if arguments.models else [])]
    script = str(Path(__file__).with_name("time_peers.py"))
    peers = [[python, script, arguments.inputs] for python in arguments.python or [sys.executable]]
    # This first run also makes the inputs.
    workloads = dict.fromkeys(name for name, _ in timings([*ours, "--runs", "1", *arguments.workloads]))

    print("| Workload | PyTorch3D | Fastest peer | ferro3d | Speed-up (range) |\n|---|---|---|---|---|")
    table = [row for workload in workloads for row in rows(workload, rounds(workload, ours, peers))]
    if arguments.chart:
        arguments.chart.write_text(chart(table), encoding="utf-8")


if __name__ == "__main__":
    main()
