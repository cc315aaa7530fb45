"""What all requests to a runner, and all its replies, have in common."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")

_LONGEST_QUOTED_OUTPUT = 200


class Load(Generic[Item]):
    """A request to load some code into a new subject. `Item` is the type of the report on that code."""


class Job(Generic[Item]):
    """A request to do something with the loaded code. `Item` is the type of the results that it yields."""


@dataclass(frozen=True)
class Request:
    """A `Load` or a `Job` as it travels. Only the process that carries it out decodes its fields."""

    class_name: str
    fields: dict[str, Any]
    seconds: float
    """The time allowed for a load, or for each item of a job."""
    preload: list[str] = field(default_factory=list)
    """Libraries for the runner to import before a load, so that later subjects start with them too."""
    site: int | None = None
    """For a job on running tests, the site at which to do it."""
    is_load: bool = False


class FailureKind(str, Enum):
    TIMEOUT = "timeout"
    CRASH = "crash"
    ERROR = "error"
    """The code could not be loaded, for none of the more specific reasons below."""
    MISSING_MODULE = "missing module"
    MISSING_VARIABLE = "missing variable"
    """The import seems to need an environment variable that is not set."""
    SETUP = "setup"
    """The user's setup code raised an error."""
    DJANGO_NOT_SET_UP = "Django not set up"
    """The import needs Django's settings or its apps, which have not been loaded."""
    NO_DJANGO_SETTINGS = "no Django settings"
    """Django was to be set up, but nothing names its settings."""
    OWN_DATABASE = "own database"
    """The import needs the developer's own database."""
    SANDBOX_REFUSAL = "sandbox refusal"
    """The import raised an error of a type that a sandbox can cause."""
    MISSING_FILE = "missing file"
    """Importing the original looks in its working folder for a project file that has not been copied there."""
    WRITES_PROJECT = "writes project"
    """Importing the original tries to write into the project, so it needs a copy."""
    NOT_REACHED = "not reached"
    """The test that is named did not get to the job's site. The detail is why it failed, if it did."""
    STRAY_READ = "stray read"
    """Importing a rewrite reads a project file that the original does not read."""


@dataclass(frozen=True)
class JobFailure:
    """Why a load or a job stopped short."""

    kind: FailureKind
    detail: str
    """For a time-out or a crash, words that follow "it", such as "ran out of time". Otherwise a whole clause."""
    name: str = ""
    """The module, file, variable or attempt that the failure is about."""


@dataclass(frozen=True)
class Reply(Generic[Item]):
    """The answer to a `Load` or a `Job`."""

    items: list[Item] = field(default_factory=list)
    """What it yielded, up to any failure."""
    failure: JobFailure | None = None
    output: str = ""
    """The end of what the code printed."""
    is_unloaded: bool = False
    """Whether the subject is gone, so that the code must be loaded again."""
    has_died: bool = False
    """Whether the subject or the runner died. Something else may have killed it, so another try may succeed."""
    seconds: float = 0.0
    """How long the whole request took, by a clock that the user's code cannot reach."""
    compiled: list[str] = field(default_factory=list)
    """The libraries' files that had to be compiled meanwhile. The user's code can put anything here."""

    def explain_failure(self) -> str:
        """Return why it stopped short, as a clause for a message."""
        assert self.failure
        if self.failure.kind is FailureKind.NOT_REACHED:
            return f"the test does not get that far ({self.failure.detail or 'it makes fewer calls, or is cut short'})"
        if self.failure.kind not in (FailureKind.TIMEOUT, FailureKind.CRASH):
            return self.failure.detail
        last_line = self.output.strip().rpartition("\n")[2]
        if last_line:
            return f"it {self.failure.detail} after printing {last_line[:_LONGEST_QUOTED_OUTPUT]!r}"
        return f"it {self.failure.detail}"
