"""Provides stand-ins for what evaluators and solutions import from other tools, if those are not installed."""

import importlib.util
import os
import sys
import types
from dataclasses import dataclass, field
from typing import Any

# The submodules of each tool from which evaluators import `EvaluationResult`.
_RESULT_MODULES = {
    "openevolve": ("evaluation_result",),
    "skydiscover": ("evaluation", "evaluation.evaluation_result"),
}
_FOR_SOLUTIONS = os.path.join(os.path.dirname(__file__), "for_solutions")


@dataclass
class EvaluationResult:
    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> "EvaluationResult":
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics


def install() -> None:
    """Make the stand-ins importable."""
    for package, submodules in _RESULT_MODULES.items():
        if importlib.util.find_spec(package) is None:
            _add_result_module(package)
            for submodule in submodules:
                _add_result_module(f"{package}.{submodule}")
    # Solutions run in processes of their own, so the stand-in for hillclimb must be a real file on their path.
    if importlib.util.find_spec("hillclimb") is None:
        sys.path.append(_FOR_SOLUTIONS)
        python_path = os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = f"{python_path}{os.pathsep}{_FOR_SOLUTIONS}" if python_path else _FOR_SOLUTIONS


def _add_result_module(name: str) -> None:
    module = types.ModuleType(name)
    vars(module).update(__path__=[], EvaluationResult=EvaluationResult)
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
