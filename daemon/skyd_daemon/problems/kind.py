"""What the daemon may ask about a problem that is not open. `kinds.py` picks the implementation for a spec.

Everything that differs between a function and a whole program is behind this interface or `OpenProblem`, so that the
rest of the daemon need not ask which of them it has.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.corpus.build import GeneratorAuthor
from skyd_daemon.problems.base import CallBack, Form, OpenProblem
from skyd_daemon.problems.portable import PathMap
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.secrets.project import SecretSources
from skyd_protocol.errors import Refused
from skyd_protocol.fixes import EvolveAgain
from skyd_protocol.records import Candidate, Edit, ProblemInfo
from skyd_protocol.specs import Isolation, ProblemSpec, SearchSpec


@dataclass(frozen=True)
class OpenOptions:
    """What a problem may need to open, besides its spec. Each kind takes what applies to it."""

    machine: Machine
    seed: int = 0
    added_calls: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment of the evaluator, or the values of a function's variables."""
    call_back: CallBack | None = None
    generator_author: GeneratorAuthor | None = None
    is_for_prompts: bool = False
    """Whether agents will be asked, so that it is worth gathering what only their prompts need."""
    is_offline: bool = False
    """Whether those are the offline agents, which need no briefing."""
    cluster: str | None = None
    tell: Callable[[str], Awaitable[None]] | None = None
    """Shows the client that waits for a long piece of work how far that has got."""


@dataclass(frozen=True)
class AcceptRequest:
    """A candidate to put into the user's files. `text` is the search's own file as the client holds it now."""

    ref: str
    results_folder: str
    info: ProblemInfo
    candidate: Candidate
    was_named: bool
    """Whether the user picked the candidate, rather than taking the search's choice."""
    source: str
    text: str


class Outdated(Refused):
    """An accept has found that a verdict no longer holds, because code that the candidate relies on has changed."""

    def __init__(self, cause: str, by_own_file: bool, lost: tuple[str, ...]) -> None:
        super().__init__(cause, EvolveAgain())
        self.by_own_file = by_own_file
        self.lost = lost


class ProblemKind(Protocol):
    """A thin, stateless wrapper around one spec."""

    form: ClassVar[Form]
    cost_metrics: ClassVar[tuple[str, ...]]
    """The metrics that skyd itself gives its candidates, on all of which lower is better."""

    @staticmethod
    def edited_file(info: ProblemInfo) -> str | None:
        """The user's file that the search is about, if accepting a candidate would change one."""

    @property
    def isolation(self) -> Isolation: ...

    @property
    def secret_sources(self) -> SecretSources: ...

    @property
    def kept_variables(self) -> tuple[str, ...]:
        """The variables whose values the daemon keeps for as long as the search, and no later client need bring."""

    def without_sandbox(self) -> ProblemSpec: ...

    def for_search(self, search: SearchSpec) -> ProblemSpec:
        """The spec with what it takes from the search's own settings."""

    def moved_to(self, path: str) -> ProblemSpec:
        """The spec once its edited file has been renamed."""

    async def open(self, options: OpenOptions) -> OpenProblem: ...

    async def require_comparable(self, files: Mapping[str, str]) -> None:
        """Before a search resumes, refuse if these files' hashes show that new scores would not compare with old."""

    def stale_reason(self, info: ProblemInfo) -> str | None:
        """How the edited file on disk has moved on from what the search started with, if it has. This blocks."""

    def is_unchanged_in(self, info: ProblemInfo, path: str) -> bool:
        """Whether another file holds the code that the search started with. This blocks."""

    async def diff(self, original: str, source: str, machine: Machine) -> tuple[Overlay, Overlay]:
        """The files that a candidate changes, as the search found them and as the candidate has them."""

    async def accept(self, request: AcceptRequest, options: OpenOptions) -> Edit:
        """The edits that put a candidate into the user's files. Raises `Refused`, or `Outdated`."""

    async def export_test(self, ref: str, options: OpenOptions, secret_variables: Collection[str]) -> str:
        """A pytest file that pins the behaviour that was checked. It holds no value of the `secret_variables`."""

    async def for_cluster(self) -> ProblemSpec:
        """The spec without what only this machine knows, such as where its links lead."""

    def paths_to_send(self) -> list[Path]:
        """The files and folders that a cluster's workers need a copy of. This blocks."""

    def on_worker(self, assignment: Assignment, paths: PathMap) -> Assignment:
        """The assignment of this spec, pointed at a worker's copy of its files."""
