"""The requests for evaluators, commands and generated strategies, and their results."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .base import Job, Load

STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")
"""The names of the functions in an evaluator's cascade."""


@dataclass(frozen=True)
class EvaluatorReport:
    """What loading an evaluator showed."""

    functions: list[str]
    """Which of `evaluate` and the `STAGES` it defines."""
    files: list[str] = field(default_factory=list)
    """The user's own modules that it imports."""


@dataclass(frozen=True)
class LoadEvaluator(Load[EvaluatorReport]):
    """Load an evaluator from the file at `path`, or else a single function from a base64 `pickle`."""

    sys_path: list[str]
    working_folder: str | None
    """The client's working folder."""
    may_write: bool
    """Whether the sandbox lets the evaluator write in that folder."""
    path: str | None = None
    pickle: str | None = None


@dataclass(frozen=True)
class ProgramFile:
    path: str
    data: str
    """In base64."""
    is_executable: bool = False


class ArgumentKind(str, Enum):
    """How an evaluator function is given the program to score."""

    TEXT = "text"
    """As a string of source code."""
    FILE = "file"
    """As the path of a file, to which the runner writes the source code."""
    FOLDER = "folder"
    """As the folder in which the program has already been run."""
    FILES = "files"
    """As the path of a folder, into which the runner writes the program's files."""


@dataclass(frozen=True)
class EvaluatorArgument:
    kind: ArgumentKind
    value: str
    """The program's source code, or the path of the folder."""
    parameters: str | None
    """The text of the `params.json` file that gives the program's parameters, if it has any."""
    suffix: str = ""
    """The ending of the file's name."""
    files: list[ProgramFile] = field(default_factory=list)


@dataclass(frozen=True)
class ScorerResult:
    """What an evaluator function returned, or what a command left in its result file."""

    value: str | None = None
    """The result as JSON text."""
    error: str | None = None
    """Why there is no result, as words that follow "it"."""
    reads: list[str] = field(default_factory=list)
    """The user's data files that were read."""


@dataclass(frozen=True)
class CallEvaluator(Job[ScorerResult]):
    """Call one of the loaded evaluator's functions."""

    function: str
    argument: EvaluatorArgument
    variables: dict[str, str]
    """Environment variables to set."""


@dataclass(frozen=True)
class PrepareForCommands(Load[None]):
    """Start a subject that holds no code, for `RunCommand` and `RunAgent`."""


@dataclass(frozen=True)
class RunCommand(Job[ScorerResult]):
    """Run a solution or a scorer, and read the result file that it leaves."""

    command: list[str]
    folder: str
    result_path: str
    files: list[ProgramFile]
    """If there are any, the folder is emptied and these are written into it first."""
    links: dict[str, str]
    """The symbolic links to make in the folder, each with its target."""
    variables: dict[str, str]


@dataclass(frozen=True)
class RunAgent(Job[int]):
    """Run a coding agent's shell line in a folder, with files for its input and its output. Yield its exit status."""

    line: str
    folder: str
    stdin: str
    stdout: str
    variables: dict[str, str]


@dataclass(frozen=True)
class LoadStrategy(Load[None]):
    """Load a selection strategy that a model wrote."""

    source: str


@dataclass(frozen=True)
class ProgramRow:
    """Everything that a generated strategy is told about a candidate."""

    id: str
    score: float
    metrics: dict[str, Any]
    parent_id: str | None
    label: str | None
    iteration: int
    length: int


@dataclass(frozen=True)
class Pick:
    """A strategy's choice of a parent and of other programs to show with it, by their ids, or else its `error`."""

    parent: str = ""
    label: str | None = None
    context: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class SelectParent(Job[Pick]):
    """Add programs to the loaded strategy, then ask it for a parent and at most `count` programs as context."""

    new_programs: list[ProgramRow]
    count: int
    seed: int
