"""Fail unless two pictures are alike, but for the few pixels at which rounding picks another face."""

from __future__ import annotations

import sys

import numpy as np
from PIL import Image

VISIBLE_LEVELS = 4
MOST_DIFFERING_SHARE = 1e-3


def main() -> None:
    want, got = (np.asarray(Image.open(path).convert("RGBA"), dtype=int) for path in sys.argv[1:3])
    share = (abs(got - want).max(axis=-1) >= VISIBLE_LEVELS).mean()
    print(f"{sys.argv[2]}: {share:.3%} of its pixels differ")
    if share > MOST_DIFFERING_SHARE or (want == want[0, 0]).all():
        sys.exit("the pictures differ, or are blank")


if __name__ == "__main__":
    main()
