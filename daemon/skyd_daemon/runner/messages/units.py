"""Describes the units of a function: the pieces of its code that a call may or may not run.

`runner.function.branches` explains them.
"""

from dataclasses import dataclass, field
from enum import Enum

Condition = tuple[str, bool]
"""The source of the test of an `if` statement, and an outcome of that test."""
Conditions = list[Condition]

Fault = tuple[str, str]
"""The name of a function that the code calls, and the source of an exception that it might raise."""


class UnitKind(str, Enum):
    STATEMENT = "statement"
    BRANCH = "branch"
    """An outcome of a condition, or the entry to a function, a loop's body, a handler or a `case`."""
    PART = "part"
    """A part of an expression that may be skipped, or an outcome of one operand of `and` or `or`."""
    CLEANUP = "cleanup"
    """A `finally` block, when an error leads into it. No probe marks it: it is there for its `faults`."""
    GUIDE = "guide"
    """Anything that only helps the search for inputs, and need not be run."""

    @property
    def must_run(self) -> bool:
        """Whether some compared input must run such a unit if a rewrite changes it."""
        return self not in (UnitKind.GUIDE, UnitKind.CLEANUP)


@dataclass
class CodeUnit:
    """One unit. Only the instrumenter changes it. Other units are referred to by their features."""

    kind: UnitKind
    key: str
    """Its code and the condition that it is directly under. A unit is unchanged if the original has its key."""
    line: int
    unreached: str
    """What to tell the user if no input runs it."""
    conditions: Conditions
    """The `if` statements around it, outermost first. Forcing these outcomes leads a call to it."""
    binds: list[str]
    """The variables that it assigns."""
    reads: list[str] = field(default_factory=list)
    """The variables that it reads. For an outcome of an `if`, all those that its block mentions."""
    opposite: int | None = None
    """For an outcome of an `if`, the other outcome."""
    faults: list[Fault] = field(default_factory=list)
    """For a handler or a cleanup, the faults that would lead a call into it."""
    first_guarded: int = 0
    """For a handler or a cleanup, the first unit of the `try` block."""
    function: str = ""
    """In a larger change, the key of the watched function that it is part of."""
    names: list[str] = field(default_factory=list)
    """In such a function, the variables and attributes that it names."""
