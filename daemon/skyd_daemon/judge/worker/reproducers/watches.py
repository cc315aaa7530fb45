"""A watch is one way for a script to see a difference. `results.py` and `effects.py` have those for each kind."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from skyd_daemon.judge.worker.differences import Observed
from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.values.tolerance import FloatTolerance

_OWN_NAME = re.compile(r"^def (\w+)|^(\w+)(?:, \w+)? = (?!lambda)| as (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Watch:
    """One way to see a difference. The call's arguments have variables, and its outcome is in `result`."""

    expressions: list[str]
    before: str = ""
    around: str = ""
    """A context manager for the call."""
    after: str = ""
    step: int | None = None
    """The index of the step after the call whose `outcome` it looks at, if it does."""
    uses_arguments: bool = True
    needs_new_process: bool = False

    def without_clashes(self, parameters: Iterable[str]) -> "Watch":
        """Rename those of its own variables and functions that a parameter would hide."""
        own = {name for found in _OWN_NAME.findall(f"{self.before}\n{self.around}\n{self.after}") for name in found}
        clashes = own.intersection(parameters)
        if not clashes:
            return self
        pattern = re.compile(rf"(?<![\w.'\"])({'|'.join(clashes)})\b")
        before, around, after, *expressions = (
            pattern.sub(r"\1_", code) for code in (self.before, self.around, self.after, *self.expressions)
        )
        return replace(self, expressions=expressions, before=before, around=around, after=after)


@dataclass(frozen=True)
class Outcomes:
    """What the two versions did on one call."""

    expected: Observed
    seen: Observed
    tolerance: FloatTolerance
    code: str = ""
    uses_server: bool = False

    def differ_in(self, key: str) -> bool:
        return not self.tolerance.same(_as_tree(self.expected.get(key)), _as_tree(self.seen.get(key)))

    def differing(self, key: str) -> list[tuple[str, Tree, Tree]]:
        """For a key that holds named trees: each name whose trees differ, with both trees."""
        expected, seen = dict(self.expected.get(key, ())), dict(self.seen.get(key, ()))
        found = [(name, expected.get(name), seen.get(name)) for name in expected | seen]
        differing = [entry for entry in found if entry[0] not in expected or entry[0] not in seen]
        differing += [entry for entry in found if not self.tolerance.same(entry[1], entry[2])]
        return differing or found  # then only their order differs


Watches = Callable[[Outcomes], Iterator[Watch]]
"""Gives the watches for one of the keys of `worker/differences.py`."""


def _as_tree(value: Any) -> Any:
    return [[key, _as_tree(part)] for key, part in value.items()] if isinstance(value, dict) else value
