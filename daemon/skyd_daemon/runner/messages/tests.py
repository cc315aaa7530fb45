"""The requests about tests: the project's own, and the one that skyd exports. `runner.context` explains sites."""

from dataclasses import dataclass, field
from typing import Any

from .base import Job, Load, Request
from .calls import ExampleInput
from .changes import Sighting, Tracing
from .loading import LoadFunction, ProbedPlaces


@dataclass(frozen=True)
class FindTests(Job[str]):
    """Yield the paths of the project's test files, starting with the likeliest to call the function."""

    widely: bool
    """Whether to include files that do not both name the function and import its package."""


@dataclass(frozen=True)
class RecordedCall:
    """A call of the function that a test has made."""

    test: str
    number: int
    """Which of that test's calls it is, counting from 1."""
    stands_for: int
    """How many of those calls were made since the last that was recorded, counting this one."""
    parameters: list[str]
    """Those that it gave."""
    recipe: str | None
    """None if it cannot be made outside its test."""
    gist: str
    """How it ended: see `runner.values.gist`."""
    globals_gist: str
    """What the function's globals held when it began."""
    has_returned: bool
    blocks: list[int]
    """The numbers of the function's blocks of statements that it ran. Below 0 are the lines of watched functions."""
    seconds: float
    uses_server: bool


@dataclass(frozen=True)
class SiteAnswer:
    """What a job that was done in place has yielded."""

    site: int
    items: list[Any]


@dataclass(frozen=True)
class TestRun:
    """The outcome of running the project's tests. Tests are named by their pytest ids."""

    error: str | None = None
    """Why they could not be run at all."""
    calls: list[RecordedCall] = field(default_factory=list)
    paused: list[int] = field(default_factory=list)
    """The sites at which a process waits for jobs."""
    answers: list[SiteAnswer] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The file of each test that started."""
    reached: list[str] = field(default_factory=list)
    """The tests that called the function."""
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The reason for each test that failed."""
    status: int | None = None
    """The exit status, or None if time ran out."""
    seconds: float = 0.0
    output: str = ""


@dataclass(frozen=True)
class SiteRequest:
    """Asks the tests to stop at one of their calls."""

    number: int
    test: str
    call: int
    job: Request | None = None
    """A job to do there in place. Without one, a process is left waiting there for jobs."""


@dataclass(frozen=True)
class RunTests(Load[TestRun]):
    """Run pytest on `paths`, or else the shell line `command`, in a copy of the project with the overlay applied.

    Later jobs go to the `sites`, by the number in their `Request`.
    """

    function: LoadFunction
    probed: ProbedPlaces
    paths: list[str]
    command: str | None
    folder: str | None
    """The working folder, if it is not the project's root."""
    seconds: float
    chosen: list[str]
    """The only tests to run. If there are none, all are run."""
    records_calls: bool = False
    explains_asserts: bool = False
    """Whether pytest is to say why an `assert` fails. In a new copy that can take most of the run."""
    sites: list[SiteRequest] = field(default_factory=list)
    tracing: Tracing | None = None


@dataclass(frozen=True)
class RecordSite(Job[ExampleInput]):
    """Yield the recipe of the call that the test makes at this site. A later item is better than an earlier one."""


@dataclass(frozen=True)
class RecordExpected(Job[str | None]):
    """Yield what an exported test should expect of each case, as source code, or None if that varies."""

    head: str
    """The test file's code up to its cases."""
    cases: list[str]
