"""Stand-ins for what evaluators and solutions import from other tools, used only where those are not installed."""

import importlib.util
import os
import sys
import types
from dataclasses import dataclass, field
from typing import Any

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
    for package, modules in _RESULT_MODULES.items():
        if importlib.util.find_spec(package) is None:
            for name in (package, *(f"{package}.{each}" for each in modules)):
                module = sys.modules[name] = types.ModuleType(name)
                vars(module).update(__path__=[], EvaluationResult=EvaluationResult)
                parent, _, child = name.rpartition(".")
                if parent:
                    setattr(sys.modules[parent], child, module)
    # Solutions run in processes of their own, so this one must be a real file.
    if importlib.util.find_spec("hillclimb") is None:
        sys.path.append(_FOR_SOLUTIONS)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), _FOR_SOLUTIONS]))
