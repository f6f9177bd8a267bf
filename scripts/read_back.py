"""Convert every listed model to every format, and check that trimesh reads what ferro3d wrote.

usage: read_back.py FERRO3D FOLDER [FOLDER ...]

Each folder has an expected.json. What trimesh reads is compared with that, with `ferro3d info` of the
original, and, for colours, with trimesh's own reading of the original.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

OUTPUTS = ["obj", "ply", "ply --ascii", "ply --big-endian", "off", "stl", "stl --ascii", "gltf", "glb", "xyz"]
KEEP_ORDER = {"ply", "off", "xyz", "npy"}
KEEP_IMAGES = {"obj", "ply", "gltf", "glb"}


def shapes(path: Path) -> list[Any]:
    if path.suffix == ".npy":
        return [trimesh.PointCloud(np.load(path)[:, :3])]
    # Asked to keep the order, trimesh also keeps the vertices that no face uses.
    return list(trimesh.load_scene(path, process=False, maintain_order=path.suffix != ".obj").dump())


def image_of(shape: Any) -> Any:
    material = getattr(shape.visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # trimesh makes up a grey image of 2 by 2 for texture coordinates that have none.
    return None if image is None or (image.size == (2, 2) and image.format is None) else image


def from_linear(colors: np.ndarray) -> np.ndarray:
    return np.where(colors <= 0.0031308, 12.92 * colors, 1.055 * colors ** (1 / 2.4) - 0.055)


def has_colors(part: Any, extension: str, want: np.ndarray) -> bool:
    """Compares with sRGB colours. trimesh gives those of glTF as they are stored, which is linear."""
    if extension not in {"gltf", "glb"}:
        return np.allclose(part.visual.vertex_colors[:, :3] / 255, want, atol=1 / 255)
    if isinstance(part, trimesh.PointCloud):
        # It has rounded the linear values to bytes.
        low, high = (from_linear((part.colors[:, :3] + step).clip(0) / 255) for step in (-1.0, 1.0))
        return bool(((low - 1e-4 <= want) & (want <= high)).all())
    return np.allclose(from_linear(part.visual.vertex_attributes["color"][:, :3]), want, atol=1 / 255)


def face_colors(parts: list[Any]) -> np.ndarray:
    """The material's colour in the middle of each face, averaged by area."""
    total = np.zeros(3)
    for part in parts:
        if image_of(part) is None:
            color = part.visual.material.main_color[:3]
            is_linear = isinstance(part.visual.material, trimesh.visual.material.PBRMaterial)
            total += part.area * (255 * from_linear(color / 255) if is_linear else color)
        else:
            middles = part.visual.uv[part.faces].mean(axis=1)
            total += part.area_faces @ trimesh.visual.uv_to_color(middles % 1, image_of(part))[:, :3]
    return total / sum(part.area for part in parts) / 255


def problems(path: Path, original: Path, facts: dict[str, Any], expected: dict[str, Any]) -> Iterator[str]:
    parts, extension = shapes(path), path.suffix[1:]
    vertices = np.concatenate([part.vertices for part in parts])
    low, high = np.array(facts["bounds"])
    slack = 1e-5 * np.linalg.norm(high - low)
    if (vertices < low - slack).any() or (vertices > high + slack).any():
        yield "bounds"
    if facts["kind"] == "mesh" and extension not in {"xyz", "npy"}:
        if sum(len(part.faces) for part in parts) != facts["triangles"]:
            yield "triangles"
        if not np.isclose(sum(part.area for part in parts), facts["area"], rtol=1e-4):
            yield "area"
    elif len(vertices) != facts["vertices"]:
        yield "points"

    # trimesh splits vertices that have several texture coordinates.
    if extension in KEEP_ORDER and not facts["has_uv"]:
        if "positions" in expected and not np.allclose(vertices, expected["positions"], atol=1e-6):
            yield "positions"
        if (
            "faces" in expected
            and hasattr(parts[0], "faces")
            and parts[0].faces.tolist() != expected["faces"]
        ):
            yield "faces"
    # It reads no colours from OFF.
    keeps_colors = "colors" in expected and extension in {"obj", "ply", "gltf", "glb"}
    if keeps_colors and not has_colors(parts[0], extension, np.array(expected["colors"])):
        yield "colours"
    # And one image at most from PLY.
    if facts["textures"] and extension in KEEP_IMAGES and (extension != "ply" or facts["textures"] == 1):
        if all(image_of(part) is None for part in parts):
            yield "textures"
        elif "face_colors" in expected:
            areas = trimesh.Trimesh(expected["positions"], expected["faces"], process=False).area_faces
            if not np.allclose(face_colors(parts), areas @ expected["face_colors"] / areas.sum(), atol=0.02):
                yield "face colours"
        elif len(theirs := shapes(original)) == 1 and image_of(theirs[0]) is not None:
            want = face_colors(theirs)
            if not np.allclose(face_colors(parts), want, atol=0.005):
                yield "texture placement"


def main(binary: str, folders: list[str]) -> int:
    checked, failed = 0, 0
    for folder in map(Path, folders):
        for name, expected in json.loads((folder / "expected.json").read_text()).items():
            if "error" in expected:
                continue
            facts = json.loads(subprocess.check_output([binary, "info", folder / name, "--json"]))
            for extension, *flags in map(str.split, [*OUTPUTS, "npy"]):
                if extension == "stl" and facts["kind"] == "points":
                    continue
                with tempfile.TemporaryDirectory() as work:
                    path = Path(work, f"model.{extension}")
                    subprocess.run(
                        [binary, "convert", folder / name, path, *flags], check=True, capture_output=True
                    )
                    try:
                        found = list(problems(path, folder / name, facts, expected))
                    except Exception as error:
                        found = [repr(error)]
                checked, failed = checked + 1, failed + bool(found)
                if found:
                    print(f"{name} as {extension} {' '.join(flags)}: {', '.join(found)}")
    print(f"{checked - failed} of {checked} files read back the same in trimesh {trimesh.__version__}")
    return int(failed > 0 or checked == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
