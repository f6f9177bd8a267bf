"""Checks of arguments, whose errors name the argument where those of the compiled module would not."""

from collections.abc import Sequence


def at_least(name: str, count: int, least: int) -> int:
    if count < least:
        raise ValueError(f"{name}: expected at least {least}, got {count}")
    return count


def image_size(size: int | Sequence[int]) -> tuple[int, int]:
    """The height and the width."""
    height, width = size if isinstance(size, Sequence) else (size, size)
    return at_least("size", height, 1), at_least("size", width, 1)


def point(name: str, values: Sequence[float]) -> tuple[float, float, float]:
    if isinstance(values, str) or len(values) != 3:
        raise ValueError(f"{name}: expected three numbers, got {values!r}")
    return float(values[0]), float(values[1]), float(values[2])
