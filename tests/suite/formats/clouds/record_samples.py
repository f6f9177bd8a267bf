"""Write one small cloud into samples/, with the libraries that people use for each format.

It needs numpy, laspy[lazrs], pypcd4 and pycolmap. mod.rs has the same formulas for the values.
"""

import tempfile
from pathlib import Path

import laspy
import numpy as np
import pycolmap
from pypcd4 import Encoding, PointCloud

FOLDER = Path(__file__).parent / "samples"
ROW = np.arange(24)
POINTS = np.stack([ROW * 0.25 - 3, ROW % 5 * 1.5, ROW % 3 * -0.5], axis=1).astype(np.float32)
COLORS = np.stack([ROW * 10, 255 - ROW, ROW % 2 * 128], axis=1).astype(np.uint8)
INTENSITY = ROW * 7


def write_pcd():
    columns = [*POINTS.T, PointCloud.encode_rgb(COLORS), INTENSITY]
    types = [np.float32] * 4 + [np.uint16]
    cloud = PointCloud.from_points(columns, ["x", "y", "z", "rgb", "intensity"], types)
    cloud.save(FOLDER / "binary.pcd", Encoding.BINARY)
    cloud.save(FOLDER / "compressed.pcd", Encoding.BINARY_COMPRESSED)


def write_las(name, point_format, color_scale, offset=(0, 0, 0)):
    header = laspy.LasHeader(point_format=point_format)
    header.scales = [0.001] * 3
    header.offsets = offset
    header.add_extra_dim(laspy.ExtraBytesParams("height", "i2", scales=[0.5], offsets=[100]))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = (POINTS.astype(np.float64) + offset).T
    cloud.red, cloud.green, cloud.blue = COLORS.T.astype(np.uint16) * color_scale
    cloud.intensity = INTENSITY
    cloud.classification = ROW
    cloud.withheld = ROW % 2
    cloud.number_of_returns = ROW % 7
    cloud.gps_time = ROW + 3e8
    cloud.height = ROW + 0.5
    cloud.write(FOLDER / name)


def write_numpy():
    np.savez(FOLDER / "stored.npz", points=POINTS, colors=COLORS, intensity=INTENSITY)
    halves = np.asfortranarray(POINTS, np.float16)
    np.savez_compressed(FOLDER / "deflated.npz", rgb=COLORS.T / 255, intensity=INTENSITY, scan=halves)
    names = "x,y,z,red,green,blue,intensity"
    np.save(FOLDER / "records.npy", np.rec.fromarrays([*POINTS.T, *COLORS.T, INTENSITY], names=names))
    np.savez(FOLDER / "two_clouds.npz", source=POINTS, target=POINTS)
    np.savez(FOLDER / "axes.npz", x=POINTS[:, 0], y=POINTS[:, 1], z=POINTS[:, 2], pose=np.eye(4))


def write_colmap():
    model = pycolmap.Reconstruction()
    for point, color in zip(POINTS, COLORS):
        model.add_point3D(point, pycolmap.Track(), color)
    with tempfile.TemporaryDirectory() as folder:
        model.write_binary(folder)
        model.write_text(folder)
        for path in Path(folder).glob("points3D.*"):
            (FOLDER / path.name).write_bytes(path.read_bytes())


FOLDER.mkdir(exist_ok=True)
write_pcd()
write_las("bytes_in_words.las", 3, 1)
write_las("extended.las", 8, 257)
write_las("pointwise.laz", 3, 257)
write_las("layered.laz", 7, 257)
write_las("survey.laz", 3, 257, (500_000.125, 5_000_000.125, 0))
write_numpy()
write_colmap()
