"""The jobs on tests: the project's own, and the one that skyd exports."""

from dataclasses import dataclass, field

from .base import Job


@dataclass(frozen=True)
class FindTests(Job[str]):
    """Yield the paths of the project's test files, starting with the likeliest to call the function."""

    widely: bool
    """Whether to include files that do not both name the function and import its package."""


@dataclass(frozen=True)
class TestRun:
    """The outcome of running the project's tests. Tests are named by their pytest ids."""

    error: str | None = None
    """Why they could not be run at all."""
    recipes: list[str] = field(default_factory=list)
    """The calls of the function that were recorded."""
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
class RunTests(Job[TestRun]):
    """Run pytest on `paths`, or else the shell line `command`, in a copy of the project with the overlay applied."""

    paths: list[str]
    command: str | None
    folder: str | None
    """The working folder, if it is not the project's root."""
    seconds: float
    chosen: list[str]
    """The only tests to run. If there are none, all are run."""
    record_calls: bool


@dataclass(frozen=True)
class RecordExpected(Job[str | None]):
    """Yield what an exported test should expect of each case, as source code, or None if that varies."""

    head: str
    """The test file's code up to its cases."""
    cases: list[str]
