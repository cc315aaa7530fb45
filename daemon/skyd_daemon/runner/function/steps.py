"""Takes the steps that follow a call, to show what a caller could make of the state that it has left.

A step is `[template, values]`, such as `["self.add({0})", [3]]`. The template is an expression or an assignment.
Besides the call's arguments, it may name its `result`, `copy`, `importlib` and `pickle`. `again()` repeats the call.
"""

import copy
import importlib
import pickle
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from ..effects.output import comparable
from ..user_code import in_project
from ..values.async_results import ASYNC_TYPES, run_async
from ..values.formats import Tree
from ..values.trees import Writer
from .assumptions import Unassumed

_ITERATOR_DEPTH = 200
_MODULES = {"copy": copy, "importlib": importlib, "pickle": pickle}


class Steps:
    def __init__(self, steps: list[Any], root: str, new_writer: Callable[[int], Writer]) -> None:
        self.outcomes: list[Tree] = []
        self.ran: set[str] = set()
        """As in `Observation.ran`."""
        self.is_unfit = False
        """Whether one has raised an error which shows that its values, or those of an earlier step, make no sense."""
        self._steps = steps
        self._root = root
        self._new_writer = new_writer

    def take(self, names: Mapping[str, Any]) -> None:
        """Each outcome is written down at once, since a later step may change it."""
        for template, values in self._steps:
            value_names = [f"value_{number}" for number in range(len(values))]
            scope = {**_MODULES, **names, **dict(zip(value_names, values, strict=True))}
            sys.setprofile(self._on_event)
            try:
                self.outcomes.append(self._outcome_of(template.format(*value_names), scope))
            except Exception as error:  # noqa: BLE001 - whatever it raises is its behaviour
                self.is_unfit |= isinstance(error, TypeError | AttributeError | Unassumed | RecursionError)
                self.outcomes.append(["text", "raises", type(error).__qualname__])
            finally:
                sys.setprofile(None)

    def _outcome_of(self, source: str, scope: dict[str, Any]) -> Tree:
        if " = " in source:
            exec(source, scope)
            return None
        value = eval(source, scope)
        if type(value) in ASYNC_TYPES:
            value = run_async(value, _ITERATOR_DEPTH)
        writer = self._new_writer(_ITERATOR_DEPTH)
        writer.sets_code_aside = True
        return comparable(value) if type(value) is str else writer.top(value)

    def _on_event(self, frame: FrameType, event: str, _argument: Any) -> None:
        code = frame.f_code
        if event == "call" and in_project(code.co_filename, self._root):
            self.ran.add(place_in(self._root, code))


def place_in(root: str, code: Any) -> str:
    return f"{code.co_filename[len(root) + 1 :]}:{code.co_firstlineno}"
