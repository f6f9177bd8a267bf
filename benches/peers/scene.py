"""What the peers share: their inputs, their camera and their type."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

Run = Callable[[], Any]
# A workload, a peer, and what prepares a run.
Peer = tuple[str, str, Callable[[], Run]]

INPUTS = Path(sys.argv[1])
DATA = load_file(INPUTS / "inputs.safetensors")
DISTANCE, FOV_DEGREES = 2.7, 60.0
FOCAL = 1 / math.tan(math.radians(FOV_DEGREES) / 2)
