"""What the stages find out about one rewrite. `decide.py` turns it into the verdict that users see."""

from dataclasses import dataclass, field
from typing import NamedTuple

from skyd_daemon.judge.reproducer_api import Finding
from skyd_daemon.judge.worker_api import Input
from skyd_daemon.runner.messages.units import CodeUnit
from skyd_protocol.verdicts import Branches, BreakEven, Counterexample, Memory, Queries, Scaling, Timing


@dataclass(frozen=True)
class Different:
    """The rewrite does something other than the original. Either a counterexample or a reason says what."""

    finding: Finding
    counterexample: Counterexample | None = None
    reason: str | None = None
    failed_tests: tuple[str, ...] = ()
    reproducer: str | None = None
    """The judge adds this once it has run it on both versions."""


@dataclass(frozen=True)
class Failed:
    """The rewrite does not import, or crashes or hangs where the original answers."""

    reason: str


@dataclass(frozen=True)
class Inconclusive:
    """No difference was found, but one could have been missed. Or it `seems_different`, and no script shows that."""

    reason: str
    seems_different: bool = False


Objection = Different | Failed | Inconclusive


class Objected(Exception):
    """A stage raises this when it has an objection, so that the later stages do not run."""

    def __init__(self, objection: Objection) -> None:
        self.objection = objection


@dataclass(frozen=True)
class Measurement:
    speedup: float
    timing: Timing
    most_seconds_saved: float
    """By one call, at either size that was timed."""
    working_calls: int = 0
    """How many real calls the timing stands for, if it is of real calls of a working size."""
    is_stretched: bool = False
    """Whether it is of a stretched text, since nothing else showed a loss or much of a gain."""


class Place(NamedTuple):
    """A unit of a watched function. It is the same at every boundary."""

    function: str
    is_in_head: bool
    number: int
    """Its index among that function's units."""


@dataclass
class CodeRuns:
    """What the compared inputs of one boundary ran of the watched functions."""

    wanted: dict[Place, CodeUnit] = field(default_factory=dict)
    """The units that are changed, that read a variable which changed code sets, or that differed when forced."""
    reached: dict[Place, CodeUnit] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=dict)
    """By function, the variables and attributes that its units name, whether or not they ran."""


@dataclass
class Evidence:
    """Filled in as the stages run. At the end it has an objection, or else a measurement.

    To show users a new field, follow the steps on `Judgement`, in `skyd_protocol/verdicts.py`.
    """

    # Known from the start.
    original_source: str
    rewrite_source: str
    original_branches: Branches
    tolerance: float
    corpus_notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()

    objection: Objection | None = None
    notes: list[str] = field(default_factory=list)
    """What else the user should know before trusting the verdict."""

    # From the import check.
    new_imports: tuple[str, ...] = ()

    # From the equivalence check.
    compared: dict[Input, None] = field(default_factory=dict)
    """The inputs on which both versions answered, as an ordered set."""
    revealed: set[str] = field(default_factory=set)
    """The recipes that a prompt may have shown, and that so do not count as held out."""
    library_warnings: dict[str, str] = field(default_factory=dict)
    """The first new warning from each category or logger."""
    rewrite_branches: Branches | None = None
    code_runs: CodeRuns = field(default_factory=CodeRuns)
    passed_tests: int = 0
    queries: Queries | None = None

    # From the benchmark.
    measurement: Measurement | None = None
    scaling: tuple[Scaling, ...] = ()
    break_even: BreakEven | None = None
    memory: Memory | None = None
