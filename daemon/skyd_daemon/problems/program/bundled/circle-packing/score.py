"""Reports the sum of the radii in `circles.json`. Any tolerance for overlap would allow false records."""

import itertools
import json
import os
import sys
from fractions import Fraction
from pathlib import Path

COUNT = 26

circles = [[Fraction(float(number)) for number in circle] for circle in json.loads(Path("circles.json").read_text())]
if len(circles) != COUNT:
    sys.exit(f"There are {len(circles)} circles, not {COUNT}.")
for index, (x, y, radius) in enumerate(circles):
    if not 0 <= radius <= min(x, y, 1 - x, 1 - y):
        sys.exit(f"Circle {index} has a negative radius or crosses a side.")
for (first, (x, y, radius)), (second, (u, v, other)) in itertools.combinations(enumerate(circles), 2):
    if (x - u) ** 2 + (y - v) ** 2 < (radius + other) ** 2:
        sys.exit(f"Circles {first} and {second} overlap.")
Path(os.environ["HILLCLIMB_RESULT"]).write_text(json.dumps(float(sum(radius for _, _, radius in circles))))
