"""Fail if a module of the library imports from its own row of docs/architecture.md's table, or from above."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"


def heights() -> dict[str, int]:
    table = (
        (ROOT / "docs" / "architecture.md")
        .read_text(encoding="utf-8")
        .split("|---|---|\n")[1]
        .split("\n\n")[0]
    )
    rows = [re.findall(r"`(\w+)[^`]*`", line.split("|")[1]) for line in table.splitlines()]
    return {module: height for height, row in enumerate(reversed(rows)) for module in row}


def code_of(path: Path) -> str:
    """Without comments, and without the tests at its end."""
    return re.sub(r"//.*", "", path.read_text(encoding="utf-8")).split("#[cfg(test)]\nmod tests {")[0]


def files_of(module: str) -> list[Path]:
    paths = [*(SOURCE / module).rglob("*.rs"), *SOURCE.glob(f"{module}.rs")]
    return [path for path in paths if path.name != "tests.rs"]


def imports(code: str) -> Iterator[str]:
    """The first name of each path that starts at the crate's root."""
    for group, name in re.findall(r"\bcrate::(?:\{([^;]*)\};|(\w+))", code):
        yield from [name] if name else re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{[^}]*\}", "", group))


def main() -> None:
    height = heights()
    modules = {path.stem for path in SOURCE.iterdir()} - {"lib"}
    problems = [f"src/{module} is not in the table" for module in sorted(modules - set(height))]
    # The root gives items of many modules under their bare names.
    home = {module: module for module in height}
    for module in re.findall(r"^pub use (\w+)::", code_of(SOURCE / "lib.rs"), re.MULTILINE):
        for path in files_of(module):
            home |= dict.fromkeys(
                re.findall(r"^pub (?:struct|enum|trait|type|fn) (\w+)", code_of(path), re.MULTILINE), module
            )
    home |= {module: module for module in height}
    for module in sorted(set(height) - {"bin"}):
        for path in files_of(module):
            used = {home[name] for name in imports(code_of(path)) if name in home} - {module}
            problems += [
                f"{path.relative_to(ROOT)} imports {other}"
                for other in used
                if height[other] >= height[module]
            ]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
