"""Draws speed-ups as bars on a logarithmic axis."""

from __future__ import annotations

import math
from typing import NamedTuple

LEFT, TOP, DECADE, LINE = 150, 52, 130, 20


class Row(NamedTuple):
    workload: str
    peer: str
    speed_up: float


def text(x: float, y: float, anchor: str, words: str, color: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" fill="{color}">{words}</text>'


def chart(rows: list[Row]) -> str:
    decades = [math.log10(row.speed_up) for row in rows]
    origin, bottom = LEFT - DECADE * min(0, *decades), TOP + LINE * len(rows)
    width = round(origin + DECADE * max(decades)) + 160
    shapes = [f'<rect width="{width}" height="{bottom + 8}" fill="white"/>']
    shapes.append(text(origin, 20, "start", "Times as fast as the fastest peer"))
    for decade in range(math.floor(max(decades)) + 1):
        x = origin + DECADE * decade
        shapes.append(f'<path d="M{x:.0f} {TOP - 4}V{bottom}" stroke="#ddd"/>')
        shapes.append(text(x, TOP - 9, "middle", str(10**decade), "#666"))
    for index, row in enumerate(rows):
        y, end = TOP + LINE * index, origin + DECADE * decades[index]
        place = f'x="{min(origin, end):.0f}" y="{y + 2}" width="{abs(end - origin):.0f}" height="{LINE - 5}"'
        shapes.append(f'<rect {place} fill="{"#c4572c" if end >= origin else "#888"}"/>')
        shapes.append(text(LEFT - 8, y + 14, "end", row.workload))
        figure = f"{row.speed_up:.{1 if row.speed_up < 100 else 0}f}"
        shapes.append(text(max(origin, end) + 6, y + 14, "start", f"{figure} \u00d7 {row.peer}"))
    size = f'width="{width}" height="{bottom + 8}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
