"""Give every shader in a folder to other people's compilers, and fail if any of them refuses one.

The folder is filled by the tests, when FERRO3D_SHADERS names it. docs/testing.md has the commands.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / "tests" / "shader-judges"
BATCH = 40
# naga overloads a helper by address space. C++ has none, and would see one function defined twice.
THREADGROUP_OVERLOAD = re.compile(
    r"template <typename A>\n\w+ naga_atomic_compare_exchange_weak_explicit\(\s+threadgroup A.*?\n}\n",
    re.DOTALL,
)

# For each file, the judge's complaint, which is empty if it has none.
Verdicts = dict[Path, str]


@dataclass
class Judge:
    extension: str
    run: Callable[[Sequence[Path]], Verdicts]
    # Something that it must refuse, to show that it can.
    faulty: bytes
    takes: Callable[[str], bool] = lambda wgsl: True


@cache
def fetched(tool: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts" / "fetch.sh", tool], text=True).strip())


def entry_point(shader: Path) -> str:
    """Files are named ENTRY-HASH."""
    return shader.stem.rsplit("-", 1)[0]


def one_by_one(command: Sequence[str | Path], shaders: Sequence[Path]) -> Verdicts:
    verdicts = {}
    for shader in shaders:
        result = subprocess.run([*command, shader], capture_output=True, text=True, check=False)
        verdicts[shader] = f"refused: {result.stdout}{result.stderr}" if result.returncode else ""
    return verdicts


def in_one_process(command: Sequence[str | Path], jobs: dict[Path, str]) -> Verdicts:
    """The command reads a line for each job, and prints PASS or FAIL and the file, and then its complaint."""
    lines = "".join(f"{job} {shader}\n" for shader, job in jobs.items())
    result = subprocess.run(command, input=lines, capture_output=True, text=True, check=False)
    verdicts = dict.fromkeys(jobs, f"no verdict: {result.stderr}")
    parts = re.split(r"^(PASS|FAIL) (.*)\n", result.stdout, flags=re.MULTILINE)
    for verdict, shader, complaint in zip(parts[1::3], parts[2::3], parts[3::3]):
        verdicts[Path(shader)] = "" if verdict == "PASS" else complaint or "refused"
    return verdicts


def spirv_val(shaders: Sequence[Path]) -> Verdicts:
    # Vulkan's own rules are left to its validation layer, where one that naga always breaks can be muted.
    return one_by_one([fetched("lavapipe-26") / "bin" / "spirv-val", "--target-env", "spv1.6"], shaders)


def metal_types(shaders: Sequence[Path]) -> Verdicts:
    # Metal has no double, so its plain literals are floats.
    flags = ["-std=c++20", "-fsyntax-only", "-fsingle-precision-constant", "-Wno-attributes", "-x", "c++"]
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder) / shader.name for shader in shaders]
        for shader, copy in zip(shaders, copies):
            copy.write_text(THREADGROUP_OVERLOAD.sub("", shader.read_text()))
        verdicts = one_by_one(["g++", f"-I{TOOLS / 'metal'}", *flags], copies)
    return dict(zip(shaders, verdicts.values()))


def tint(shaders: Sequence[Path]) -> Verdicts:
    command: list[str | Path] = ["node", TOOLS / "tint.mjs", fetched("webgpu-0.6")]
    return in_one_process(command, {shader: entry_point(shader) for shader in shaders})


def directx(compiler: str, library: str, shaders: Sequence[Path]) -> Verdicts:
    def job(shader: Path) -> str:
        hlsl = shader.read_text()
        profile = "cs_5_1" if compiler == "fxc" else "cs_6_6" if "uint64_t" in hlsl else "cs_6_0"
        # naga renames an entry point that ends in a digit.
        entry = re.findall(r"\[numthreads.*\]\s+void (\w+)", hlsl)[0]
        return f"{entry} {profile}"

    libraries = fetched("webgpu-0.6") / "dist" / "win32-x64"
    command: list[str | Path] = ["wine", os.environ["FERRO3D_DIRECTX_JUDGE"], compiler, libraries / library]
    return in_one_process(command, {shader: job(shader) for shader in shaders})


def is_portable(wgsl: str) -> bool:
    """WebGPU has neither of our optional features. FXC lacks them too, so wgpu offers neither with it."""
    return "atomic<f32>" not in wgsl and "atomic<u64>" not in wgsl


FAULTY_HLSL = b"[numthreads(1, 1, 1)] void faulty() { float2 pair = float3(1, 2, 3).w; }"
FAULTY_WGSL = b"@compute @workgroup_size(1) fn faulty() { _ = 3.4028235e38f; }"
JUDGES = {
    "spirv-val": Judge("spv", spirv_val, bytes(20)),
    "metal": Judge("metal", metal_types, b"#include <metal_stdlib>\nmetal::int2 pair = metal::float2(1);"),
    "tint": Judge("wgsl", tint, FAULTY_WGSL, is_portable),
    "dxc": Judge("hlsl", partial(directx, "dxc", "dxcompiler.dll"), FAULTY_HLSL),
    "fxc": Judge("hlsl", partial(directx, "fxc", "d3dcompiler_47.dll"), FAULTY_HLSL, is_portable),
}


def ensure_can_refuse(name: str, judge: Judge) -> None:
    with tempfile.TemporaryDirectory() as folder:
        faulty = Path(folder) / f"faulty-0.{judge.extension}"
        faulty.write_bytes(judge.faulty)
        if not judge.run([faulty])[faulty]:
            sys.exit(f"{name} passes a faulty shader")


def passes(name: str, judge: Judge, folder: Path) -> bool:
    ensure_can_refuse(name, judge)
    translations = sorted(folder.glob(f"*.{judge.extension}"))
    shaders = [shader for shader in translations if judge.takes(shader.with_suffix(".wgsl").read_text())]
    if not shaders:
        sys.exit(f"{folder} has no shaders for {name}")

    start = time.monotonic()
    batches = [shaders[first : first + BATCH] for first in range(0, len(shaders), BATCH)]
    refusals = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for verdicts in pool.map(judge.run, batches):
            for shader in filter(verdicts.get, verdicts):
                errors = [line for line in verdicts[shader].splitlines() if "warning" not in line]
                print(f"{name}: {shader}", *errors[:8], sep="\n    ", flush=True)
                refusals += 1
    seconds = time.monotonic() - start
    passed = len(shaders) - refusals
    print(f"{name} passes {passed} of {len(shaders)} shaders, in {seconds:.0f} s", flush=True)
    return refusals == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("judges", nargs="+", choices=JUDGES)
    arguments = parser.parse_args()
    results = [passes(name, JUDGES[name], arguments.folder.resolve()) for name in arguments.judges]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
