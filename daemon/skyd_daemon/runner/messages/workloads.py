"""The request that runs a user's command in a copy of the project. `runner.workload` explains it."""

from dataclasses import dataclass, field

from .base import Load
from .loading import LoadFunction

TOP_LEVEL = "<module>"
"""The name of a file's code that is in no function."""
STANDARD_OUTPUT = "standard output"
STANDARD_ERROR = "standard error"
FILE_NAMES = "the names of the files that it writes"


@dataclass(frozen=True)
class Output:
    """Something that a command has printed or written, as text."""

    name: str
    """One of the three names above, or else a file's path from the project's root."""
    text: str
    had_current_time: bool = False
    """Whether the current time has been blanked in it."""


@dataclass(frozen=True)
class Place:
    target: str
    """`FILE::NAME` of the outermost function around it."""
    line: int


@dataclass(frozen=True)
class StackTime:
    """The seconds spent under a stack of the project's own frames, of which the outermost comes first."""

    places: list[Place]
    library: str
    """The function outside the project that the last of them has called, if any."""
    computing: float
    waiting: float


@dataclass(frozen=True)
class Samples:
    stacks: list[StackTime]
    elsewhere: float
    """The seconds with no code of the project's on the stack."""
    first_lines: dict[str, int]
    """For each target in the stacks."""
    texts: dict[str, str]
    """The code at the innermost place of each stack, by `FILE:LINE`."""
    calls: dict[str, int]
    """By target. It lacks those that were not counted."""
    imported: list[str]
    """The project's files that have run."""


@dataclass(frozen=True)
class WorkloadRun:
    status: int | None
    """The exit status, or None if time ran out."""
    seconds: float
    has_read_input: bool
    outputs: list[Output] = field(default_factory=list)
    samples: Samples | None = None


@dataclass(frozen=True)
class Profiling:
    profiler: str
    """The path of py-spy."""
    files: list[str]
    """The project's own Python files, by their paths from its root."""
    counts_calls: bool = True


@dataclass(frozen=True)
class RunWorkload(Load[WorkloadRun]):
    """Run the shell line `command` in `folder`, in a copy of the project with its overlay applied."""

    project: LoadFunction
    command: str
    folder: str
    seconds: float
    profiling: Profiling | None = None
    imported: list[str] = field(default_factory=list)
    """Files to compile before the clock starts, since the user's Python keeps their bytecode from run to run."""
    is_slowed: bool = False
    """Whether to pause it most of the time, so that any duration which it reports comes out longer."""
