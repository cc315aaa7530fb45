"""Gives a solution the values of its parameters for this trial."""

import json
import os
from pathlib import Path
from typing import Any


def params(defaults: dict[str, Any] | None = None, path: str | None = None) -> dict[str, Any]:
    file = Path(path or os.environ.get("HILLCLIMB_PARAMS") or "params.json")
    declared = json.loads(file.read_bytes()) if file.exists() else {}
    return (defaults or {}) | {name: each.get("value", each["default"]) for name, each in declared.items()}
