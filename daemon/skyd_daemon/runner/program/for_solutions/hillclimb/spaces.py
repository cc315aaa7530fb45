"""Gives a solution the values of its parameters for this trial."""

import json
import os
from pathlib import Path
from typing import Any


def params(defaults: dict[str, Any] | None = None, path: str | None = None) -> dict[str, Any]:
    """Return each parameter's value by its name. `defaults` fills in those that the parameters file lacks."""
    file = Path(path or os.environ.get("HILLCLIMB_PARAMS") or "params.json")
    declared = json.loads(file.read_bytes()) if file.exists() else {}
    values = {name: parameter.get("value", parameter["default"]) for name, parameter in declared.items()}
    return (defaults or {}) | values
