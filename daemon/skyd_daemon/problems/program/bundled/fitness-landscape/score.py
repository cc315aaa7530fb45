"""Reports the terrain's height at the point in `point.json`."""

import json
import math
import os
import sys
from pathlib import Path

# x, y, height and width; the last is the summit.
HILLS = (
    (-2.8, -2.2, 6.0, 1.7),
    (2.4, -2.9, 7.5, 1.4),
    (-2.1, 2.7, 5.0, 1.9),
    (2.9, 2.3, 3.0, 1.6),
    (3.3, 1.7, 9.0, 0.3),
)


def height(x: float, y: float) -> float:
    hills = sum(top * math.exp(-(math.dist((x, y), (a, b)) ** 2) / (2 * width**2)) for a, b, top, width in HILLS)
    return hills + 0.25 * math.sin(3 * x) * math.cos(4 * y)


point = json.loads(Path("point.json").read_text())
x, y = float(point["x"]), float(point["y"])
if not (abs(x) <= 5 and abs(y) <= 5):
    sys.exit(f"({x}, {y}) lies outside the square.")
Path(os.environ["HILLCLIMB_RESULT"]).write_text(json.dumps({"score": height(x, y), "x": x, "y": y}))
