"""Finds the functions of a file, and writes a counter of calls into each. A sampler cannot count calls.

def total(items):            exec("... add_counters(...)")
    return sum(items)        def total(items):
                                 None in __skyd_calls_0__
                                 return sum(items)
"""

import ast
import bisect
import os
from typing import Any

from ..bootstrap import PACKAGE
from ..change.definitions import first_line
from ..function.definitions import definitions
from ..function.source_file import lines_of
from ..messages.workloads import TOP_LEVEL
from .names import COUNTER

# It works also in a Python that was started without the variables which make it run `startup.py`.
_ADDING = f"""\
import sys
if {{notes!a}} not in sys.path:
    sys.path.append({{notes!a}})
from {PACKAGE}.workload import sampled, tallies
sampled.begin({{notes!a}}, {{host}})
tallies.add_counters(module, {{file!a}}, {{number}})
"""


class ProfiledFile:
    """One of the project's files. Raises `SyntaxError` or `ValueError` if it does not parse."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.lines = lines_of(text)
        self._tree = ast.parse(text)
        self._functions = list(definitions(self._tree))
        self._added_lines: list[int] = []
        """The numbers of the lines that `with_counters` has added, in its text."""

    @property
    def targets(self) -> list[str]:
        """In the order of the counters."""
        return [f"{self.file}::{name}" for name, _ in self._functions]

    def with_counters(self, notes: str) -> str:
        """Return the text to run. `notes` is the folder that links to the runner's package."""
        adding = _ADDING.format(notes=notes, host=os.getpid(), file=self.file, number=len(self._functions))
        insertions = [(_first_statement(self._tree), f"exec({adding!a}, dict(module=globals()))")]
        for index, (_, node) in enumerate(self._functions):
            insertions.append((_first_statement(node), f"None in {COUNTER.format(index)}"))

        lines, places = list(self.lines), []
        for statement, code in insertions[::-1]:
            if statement is None:
                continue
            index = first_line(statement) - 1
            before = lines[index].encode()[: statement.col_offset].decode()
            if before.strip():
                lines[index] = f"{before}{code}; {lines[index][len(before) :]}"
            else:
                lines.insert(index, f"{before}{code}\n")
                places.append(index + 1)
        self._added_lines = [line + count for count, line in enumerate(reversed(places))]
        return "".join(lines)

    def is_added(self, line: int) -> bool:
        """Whether a line that has run is one of the counters."""
        return line in self._added_lines

    def own_line(self, line: int) -> int:
        """Return the user's number for a line that has run."""
        return line - bisect.bisect_left(self._added_lines, line)

    def function_at(self, line: int, frame_name: str) -> tuple[str, int]:
        """Return the target around one of the user's lines, and the line of its `def`, which its module runs too."""
        for name, node in self._functions:
            is_its_own_frame = frame_name.rpartition(".")[2] == node.name
            if (first_line(node) if is_its_own_frame else node.body[0].lineno) <= line <= (node.end_lineno or 0):
                return f"{self.file}::{name}", node.lineno
        return f"{self.file}::{TOP_LEVEL}", 1


def _first_statement(node: Any) -> ast.stmt | None:
    """A docstring and the imports from `__future__` must stay first."""
    for statement in node.body[ast.get_docstring(node) is not None :]:
        if not (isinstance(statement, ast.ImportFrom) and statement.module == "__future__"):
            return statement  # type: ignore[no-any-return]
    return None
