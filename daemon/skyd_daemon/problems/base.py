"""The interface between the search loop and what it scores."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from skyd_protocol.errors import SkydError
from skyd_protocol.records import Evaluation, Parameter, ProblemInfo, Value


class Unusable(Exception):
    """A reply holds no program that can be evaluated. The message is written for whoever replied."""


class NeedsUser(Exception):
    """The search cannot go on until the user mends this, and parks."""

    def __init__(self, error: SkydError) -> None:
        super().__init__(str(error))
        self.error = error


@dataclass(frozen=True)
class CandidateCode:
    """Source in the problem's own form. Programs with one `fingerprint` are not worth evaluating twice.

    `values` holds those of its `parameters` that are not at their defaults.
    """

    source: str
    fingerprint: str = ""
    notes: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    values: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class ReplyCode:
    """The code blocks of a reply, the source that they were to change, and the parameters that come with them.

    If it `is_edit`, each change was asked for by itself, where a whole program may differ by a slip in copying.
    """

    blocks: Sequence[str]
    parent: str = ""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    is_edit: bool = False


@dataclass(frozen=True)
class Scored:
    """`texts` are those that the evaluation names by hash."""

    evaluation: Evaluation
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class StartingPoint:
    """A baseline or a seed. A baseline may be a bare score."""

    program: CandidateCode | None
    scored: Scored


@dataclass(frozen=True)
class PromptContext:
    """What an agent is told of a problem. `form` is `function` or `program`.

    `context` is the code that a function uses, or a program's task. `taken` holds names that must not be shadowed.
    `profile` names the lines on which a function spends its time. `evaluator` is the scoring code, where that is one
    file, and `hidden` holds the files and folders that no agent may read.
    """

    form: str
    context: str
    taken: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """For the user rather than the agent."""
    profile: str = ""
    evaluator: str = ""
    hidden: tuple[Path, ...] = ()
    cluster_slots: int = 0


@dataclass(frozen=True)
class GeneratorRequest:
    """A request for a generator of a function's inputs. `setback` says why the last one gave none."""

    name: str
    source: str
    context: str
    sample_call: str
    unreached: tuple[str, ...]
    setback: str | None


GeneratorAuthor = Callable[[GeneratorRequest], Awaitable[str | None]]


@dataclass(frozen=True)
class EvaluatorOutput:
    """What a user's scoring code gave, as JSON text, or else why not; the end of what it printed; the files it read."""

    value: str | None = None
    error: str | None = None
    output: str = ""
    reads: Sequence[str] = ()


CallBack = Callable[[str], Awaitable[EvaluatorOutput]]


class Executor(Protocol):
    """Where a problem's programs are evaluated: on this machine, or on a cluster."""

    async def evaluate(self, program: CandidateCode, holdout: bool = False) -> Scored:
        """Cancelling it ends the program. Raises `NeedsUser` if no program can be evaluated."""

    async def aclose(self) -> None: ...


class OpenProblem(Protocol):
    """An open problem, ready to score programs."""

    @property
    def info(self) -> ProblemInfo: ...

    @property
    def brief(self) -> PromptContext: ...

    @property
    def scope(self) -> str:
        """The same for searches whose scores compare, and which may therefore learn from each other."""

    async def score_floor(self) -> list[StartingPoint]: ...

    async def admit(self, offer: ReplyCode) -> CandidateCode:
        """Pick the program out of an offer, keeping what may not change. Raises `Unusable`."""

    async def evaluate(self, program: CandidateCode, holdout: bool = False) -> Scored:
        """Score a program. One that crashes or hangs gives a failed evaluation, never an exception."""

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """Also judge on these from now on. They are all that steering has added so far, which may be none."""

    async def aclose(self) -> None: ...
