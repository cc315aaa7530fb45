"""Asks the solution for its prediction at each time of this split."""

import json
import os
import runpy
from pathlib import Path

times = json.loads(Path("problem", f"{os.environ['HILLCLIMB_SPLIT']}.json").read_text())
predict = runpy.run_path(os.environ["HILLCLIMB_SOLUTION"])["predict"]
Path("predictions.json").write_text(json.dumps([float(predict(time)) for time in times]))
