"""The interface between the search loop and an open problem, which scores its candidates."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from skyd_daemon.candidate import CandidateCode, Overlay
from skyd_daemon.runner.messages.changes import Surroundings
from skyd_protocol.profiles import Remainder
from skyd_protocol.records import Candidate, Evaluation, Parameter, ProblemInfo, Value
from skyd_protocol.specs import ProblemSpec


class Form(StrEnum):
    """What an agent writes. It picks the prompt's template and the offline agent."""

    FUNCTION = "function"
    PROGRAM = "program"


@dataclass(frozen=True)
class ReplyCode:
    """The code in an agent's reply, before the problem has made a candidate of it."""

    blocks: Sequence[str]
    parent: str = ""
    """The source that the agent was asked to change."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    is_edit: bool = False
    """Whether the agent asked for each change by itself. In a whole program, a change may be a slip in copying."""
    part: "Part | None" = None
    """What the agent was shown, if not the whole problem."""
    files: Overlay = field(default_factory=dict)
    """In place of `blocks`: the whole text of each file that a coding agent has left changed."""


@dataclass(frozen=True)
class Scored:
    """An evaluation, with the texts that it names by hash."""

    evaluation: Evaluation
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class StartingPoint:
    """A baseline or a seed, with its score. A baseline may be a bare score, with no code."""

    code: CandidateCode | None
    scored: Scored


@dataclass(frozen=True)
class Briefing:
    """What an expert would ask about a function. It does not change during a search."""

    root: Path
    file: str
    """The function's, from the project's root."""
    interpreter: str
    surroundings: Surroundings
    calls: tuple[str, ...]
    """Lines on its real calls."""
    examples: tuple[str, ...]
    tolerance: float
    assumptions: tuple[str, ...]

    def seen_from(self, root: Path) -> "Briefing":
        """Return it with the paths of a larger project, within which the function's own lies."""
        excerpts = [
            replace(excerpt, file=os.path.relpath(self.root / excerpt.file, root))
            for excerpt in self.surroundings.excerpts
        ]
        file = os.path.relpath(self.root / self.file, root)
        return replace(self, root=root, file=file, surroundings=replace(self.surroundings, excerpts=excerpts))


@dataclass(frozen=True)
class PromptContext:
    """What an agent is told of a problem."""

    form: Form
    task: str = ""
    """What a program is to do."""
    taken: tuple[str, ...] = ()
    """The names that a rewrite must not shadow."""
    editable: tuple[str, ...] = ()
    """The names of the definitions that a rewrite may change too."""
    notes: tuple[str, ...] = ()
    """For the user rather than the agent."""
    profile: str = ""
    """The lines on which a function spends its time."""
    evaluator: str = ""
    """The scoring code, where that is one file."""
    hidden: tuple[Path, ...] = ()
    """The files and folders that no agent may read."""
    fixed_files: tuple[tuple[str, str], ...] = ()
    """The path and the text of each file of a program's folder that cannot change."""
    cluster_slots: int = 0
    briefing: Briefing | None = None
    """For a function, if a prompt is to be written."""


@dataclass(frozen=True)
class Part:
    """One function of a larger problem, which an agent is asked to rewrite."""

    target: str
    name: str
    original: str
    source: str
    """The version to change."""
    module: str
    """The text of its file."""
    prompt_context: PromptContext


@dataclass(frozen=True)
class PartRequest:
    leader: Candidate
    leader_source: str
    failed_source: str | None
    """That of the candidate to repair, if one is to be."""
    is_costly: bool
    """Whether asking the agent costs so much that it must first be known that its answer can be judged."""


class Parts(Protocol):
    """Chooses what to work on, in a problem that is too large for one prompt. Each answer builds on the leader."""

    async def choose(self, request: PartRequest) -> Part | None:
        """Return None if no part is worth another try."""

    async def rewritten_by(self, source: str, request: PartRequest) -> Part:
        """Return the part of which a client's source is a new version. Raises `Unusable`."""

    def give_up(self, part: Part, reason: str) -> None:
        """Do not choose it again."""

    async def remains(self) -> tuple[Remainder, ...]:
        """What the leader has left to gain, and why."""


@dataclass(frozen=True)
class EvaluatorOutput:
    """One call of a user's scoring code: its result as JSON text, or else an error."""

    value: str | None = None
    error: str | None = None
    output: str = ""
    """The end of what it printed."""
    reads: Sequence[str] = ()
    """The files that it read."""


CallBack = Callable[[str], Awaitable[EvaluatorOutput]]
"""Calls an evaluator that lives in the client."""


class Executor(Protocol):
    """Where a problem's candidates are evaluated: on this machine, or on a cluster."""

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """Cancelling this ends the candidate's processes. Raises `NeedsUser` if nothing can be evaluated."""

    async def aclose(self) -> None: ...


class OpenProblem(Protocol):
    """A problem that is ready to score candidates. It holds processes, so it must be closed."""

    @property
    def definition(self) -> ProblemSpec:
        """The spec from which it can be opened again, with anything that it gained while opening."""

    @property
    def info(self) -> ProblemInfo: ...

    @property
    def prompt_context(self) -> PromptContext: ...

    @property
    def parts(self) -> Parts | None:
        """None if an agent is shown the whole problem."""

    @property
    def scope(self) -> str:
        """The same for searches whose scores compare, and which may therefore learn from each other."""

    async def score_starting_points(self) -> list[StartingPoint]: ...

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        """Make a candidate of a reply, keeping what may not change. Raises `Unusable`."""

    async def restore(
        self, source: str, parameters: Mapping[str, Parameter] = {}, values: Mapping[str, Value] = {}
    ) -> CandidateCode:
        """Rebuild a candidate from the source that the journal holds."""

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """Score a candidate. One that crashes or hangs gives a failed evaluation, never an exception."""

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """Also judge on these calls from now on. They are all that steering has added so far, which may be none."""

    async def aclose(self) -> None: ...
