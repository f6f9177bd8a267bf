"""Time `ferro3d info` on a large cloud in each format, beside the usual Python reader; print a table.

usage: time_cloud_readers.py FERRO3D_BINARY FOLDER [POINTS [FILE_NAME ...]]

It needs GNU time, numpy, pandas, laspy[lazrs], pypcd4 and pycolmap. Files that are not in FOLDER yet are
written there. Ours is timed as a whole process, which also finds the bounds. A peer is timed without its
imports, twice: for the call that reads, and until it has the arrays that ferro3d gives, which are float32
positions and colours, and float64 properties. Each figure is the least of several runs, taken in turn.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import laspy
import numpy as np
import pandas as pd
import pycolmap
from pypcd4 import Encoding, PointCloud

RUNS = 3
XYZ = ["x", "y", "z"]
RGB = ["red", "green", "blue"]
LAS_PROPERTIES = ["intensity", "classification", "gps_time"]


class Reader(NamedTuple):
    name: str
    read: Callable[[Path], Any]
    # Gives the positions, the colours if there are any, and the properties, each as a list of columns.
    columns: Callable[[Any], tuple[Any, Any, Any]]


def by_name(table: Any, *groups: list[str]) -> Any:
    return tuple([table[name] for name in group] for group in groups)


def pcd_columns(cloud: Any) -> Any:
    points, properties = by_name(cloud.pc_data, XYZ, ["intensity"])
    return points, PointCloud.decode_rgb(cloud.pc_data["rgb"]).T, properties


def colmap_columns(model: Any) -> Any:
    points = list(model.points3D.values())
    return np.array([point.xyz for point in points]).T, np.array([point.color for point in points]).T, []


PCD = Reader("pypcd4", PointCloud.from_path, pcd_columns)
LAS = Reader("laspy", laspy.read, lambda cloud: by_name(cloud, XYZ, RGB, LAS_PROPERTIES))
NPZ = Reader(
    "numpy.load",
    lambda path: dict(np.load(path)),
    lambda arrays: (arrays["points"].T, arrays["colors"].T, []),
)
COLMAP = Reader("pycolmap", lambda path: pycolmap.Reconstruction(path.parent), colmap_columns)
READERS = {
    "ascii.pcd": PCD,
    "binary.pcd": PCD,
    "compressed.pcd": PCD,
    "cloud.las": LAS,
    "cloud.laz": LAS,
    "scan.bin": Reader(
        "numpy.fromfile",
        lambda path: np.fromfile(path, np.float32).reshape(-1, 4),
        lambda rows: (rows.T[:3], [], rows.T[3:]),
    ),
    "cloud.pts": Reader(
        "numpy.loadtxt",
        lambda path: np.loadtxt(path, skiprows=1),
        lambda rows: (rows.T[:3], rows.T[4:], rows.T[3:4]),
    ),
    "cloud.csv": Reader("pandas", pd.read_csv, lambda table: by_name(table, XYZ, RGB, ["intensity"])),
    "half.npy": Reader("numpy.load", np.load, lambda rows: (rows.T, [], [])),
    "stored.npz": NPZ,
    "deflated.npz": NPZ,
    "binary/points3D.bin": COLMAP,
    "text/points3D.txt": COLMAP,
}


def write_las(path: Path, points: Any, colors: Any, intensity: Any) -> None:
    header = laspy.LasHeader(point_format=3)
    header.scales = [0.001] * 3
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points.T
    cloud.red, cloud.green, cloud.blue = colors.T.astype(np.uint16) * 257
    cloud.intensity = intensity
    cloud.classification = intensity % 8
    cloud.gps_time = np.arange(len(points)) * 1e-5
    cloud.write(path)


def write_colmap(path: Path, points: Any, colors: Any) -> None:
    model = pycolmap.Reconstruction()
    for point, color in zip(points, colors):
        model.add_point3D(point, pycolmap.Track(), color)
    path.parent.mkdir(exist_ok=True)
    (model.write_binary if path.suffix == ".bin" else model.write_text)(path.parent)


def write(path: Path, count: int) -> None:
    """A scan of rolling ground, line by line, with a centimetre of noise."""
    random = np.random.default_rng(0)
    x, y = np.array(np.divmod(np.arange(count), 2000)) * 0.05
    points = np.stack([x, y, np.sin(x / 7) * np.cos(y / 5)], axis=1) + random.normal(0, 0.01, (count, 3))
    points = points.round(3).astype(np.float32)
    colors = (120 + 100 * np.sin(points) + random.uniform(0, 8, (count, 3))).astype(np.uint8)
    intensity = random.integers(0, 256, count)
    table = pd.DataFrame(dict(zip([*XYZ, "intensity", *RGB], [*points.T, intensity, *colors.T])))

    if path.suffix == ".pcd":
        columns = [*points.T, PointCloud.encode_rgb(colors).view(np.uint32), intensity]
        types = [np.float32] * 3 + [np.uint32, np.float32]
        encoding = Encoding(path.stem.replace("compressed", "binary_compressed"))
        PointCloud.from_points(columns, [*XYZ, "rgb", "intensity"], types).save(path, encoding)
    elif path.suffix in (".las", ".laz"):
        write_las(path, points, colors, intensity)
    elif path.stem == "points3D":
        write_colmap(path, points, colors)
    elif path.suffix == ".bin":
        np.column_stack([points, intensity / 255]).astype(np.float32).tofile(path)
    elif path.suffix == ".pts":
        path.write_text(f"{count}\n" + table.to_csv(sep=" ", header=False, index=False))
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".npy":
        np.save(path, points.astype(np.float16))
    else:
        (np.savez if path.stem == "stored" else np.savez_compressed)(path, points=points, colors=colors)


def time_peer(folder: Path, name: str) -> list[float]:
    """The seconds to read, the seconds until the arrays are made, and the CPU seconds until then."""
    start, cpu_start = time.perf_counter(), time.process_time()
    contents = READERS[name].read(folder / name)
    read_seconds = time.perf_counter() - start

    points, colors, properties = READERS[name].columns(contents)
    arrays = [np.ascontiguousarray(column, np.float64) for column in properties]
    arrays.append(np.stack([np.asarray(axis) for axis in points], axis=1, dtype=np.float32))
    if len(colors):
        arrays.append(np.stack([np.asarray(channel) for channel in colors], axis=1, dtype=np.float32) / 255)
    return [read_seconds, time.perf_counter() - start, time.process_time() - cpu_start]


def time_ours(binary: str, path: Path) -> list[float]:
    """The seconds, the CPU seconds, the peak of memory in bytes, and the bytes of the result."""
    start = time.perf_counter()
    # A child of this process would count this process's memory in its peak. One of GNU time does not.
    command = ["/usr/bin/time", "--format", "%U %S %M", binary, "info", "--json", str(path)]
    process = subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - start

    user, system, kibibytes = map(float, process.stderr.split()[-3:])
    facts = json.loads(process.stdout)
    point_bytes = 12 + 12 * facts["has_colors"] + 8 * len(facts["vertex_properties"])
    return [seconds, user + system, kibibytes * 1024, facts["points"] * point_bytes]


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def main(binary: str, folder_name: str, count: str = "5000000", *names: str) -> None:
    folder = Path(folder_name) / count
    folder.mkdir(parents=True, exist_ok=True)
    print("| File | Ours, ms (CPU) | Peer | Its read, ms | With arrays, ms (CPU) | Peak, MB | Budget, MB |")
    print("|---|---|---|---|---|---|---|")
    for name in names or READERS:
        path = folder / name
        if not path.exists():
            in_fresh_process(write, path, int(count))
        runs = [time_ours(binary, path) + in_fresh_process(time_peer, folder, name) for _ in range(RUNS)]
        ours, our_cpu, peak, result, read, whole, peer_cpu = np.min(runs, axis=0)
        budget = 3 * result + path.stat().st_size
        print(
            f"| {name} | {ours * 1e3:.0f} ({our_cpu * 1e3:.0f}) | {READERS[name].name} | {read * 1e3:.0f} "
            f"| {whole * 1e3:.0f} ({peer_cpu * 1e3:.0f}) | {peak / 1e6:.0f} | {budget / 1e6:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
