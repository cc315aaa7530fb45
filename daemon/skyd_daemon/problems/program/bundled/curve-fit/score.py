"""Reports how far `predictions.json` is from the samples of this split."""

import json
import math
import os
import random
from pathlib import Path


def sample(time: float) -> float:
    signal = 2.4 * math.exp(-0.22 * time) * math.sin(1.8 * time + 0.4) + 0.17 * time
    return signal + random.Random(time).gauss(0, 0.2)


times = json.loads(Path("problem", f"{os.environ['HILLCLIMB_SPLIT']}.json").read_text())
predictions = json.loads(Path("predictions.json").read_text())
error = math.dist(predictions, [sample(time) for time in times]) / math.sqrt(len(times))
Path(os.environ["HILLCLIMB_RESULT"]).write_text(json.dumps(error))
