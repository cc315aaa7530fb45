"""The jobs that call the loaded function, and their results.

An input travels as a *recipe*: JSON text that says how to build the arguments (see `runner.values.recipes`).
"""

from dataclasses import dataclass, field
from enum import Enum

from .base import Job

DEPTH = 2000
"""How many items of an iterator are read at first, since it may be endless."""
FULL_DEPTH = 200_000
"""How many are read from an iterator that turns out to be longer than that."""


@dataclass(frozen=True)
class CallRequest:
    """A call to make, with its limits."""

    recipe: str
    seconds: float
    """The processor time that it may use."""
    depth: int = DEPTH


class CallStatus(str, Enum):
    RETURNED = "returned"
    RAISED = "raised"
    UNBUILT = "unbuilt"
    """The arguments could not be built, or are not for this function."""
    UNASSUMED = "unassumed"
    """The arguments break one of the user's assumptions, which the error quotes."""
    DENIED = "denied"
    """It tried something that the sandbox refuses or hides, so its outcome is not the function's own."""
    EXHAUSTED = "exhausted"
    """It ran out of stack or memory."""
    NOT_REACHED = "not reached"
    """Its test did not get to its site. The error is why the test failed, if it did."""
    TIMED_OUT = "timed out"
    CRASHED = "crashed"


@dataclass(frozen=True, kw_only=True)
class EffectFacts:
    """What the judge needs to know about a call's side effects. The effects themselves are in `Observation.seen`."""

    acts: tuple[str, ...] = ()
    """What it did to its process or beyond it, each as words that follow "it tries to"."""
    sets: tuple[str, ...] = ()
    """The names that it changed in the function's own module or class."""
    reads: tuple[str, ...] = ()
    """The project's data files that it read."""
    stray_reads: tuple[str, ...] = ()
    """Those of the `reads` that the original does not make."""
    missing: tuple[str, ...] = ()
    """The project's files that it looked for in its working folder, which lacks them."""
    writes_project: bool = False
    """Whether it tried to write into the project, for which it needs a copy."""
    outside: tuple[str, ...] = ()
    """The paths that it looked at and that the sandbox does not show."""
    settings: tuple[str, ...] = ()
    """The environment variables that it read."""
    library_warnings: tuple[str, ...] = ()
    muted: bool = False
    """Whether it logged at a level that is turned off."""
    changes_state: bool = False
    """Whether it changed project state that is compared."""
    keeps_state: bool = False
    """Whether it left anything that a later call could use, such as a cache."""
    keeps_results: bool = False
    """Whether that is more than a constant which is made on first use, so that it may hold answers."""
    leaves_files: bool = False
    writes_text: bool = False
    """Whether it printed, logged, warned or wrote a file."""
    has_workers: bool = False
    """Whether it started a thread or a process."""
    queries: int = 0
    """How many statements it sent to a database."""
    requests: str | None = None
    """A digest of what it sent to any server whose contents cannot be compared."""
    unseen: str | None = None
    """What it did on a server that cannot be compared, as words that follow the function's name."""
    disturbs: bool = False
    """At a site: whether it has changed what its test set up, so that no later call would start from the same state."""
    uses_clock: bool = False
    """Whether it read a clock or drew an id. Both move on from call to call."""


@dataclass(frozen=True)
class Observation(EffectFacts):
    """What one call did."""

    status: CallStatus
    seen: str = ""
    """The arguments afterwards, the result and the effects, as JSON text that only the worker process reads."""
    error: str | None = None
    """What went wrong. For a denied call, words that follow "it tries to"."""
    gist: str = ""
    """A summary of how it ended: see `runner.values.gist`."""
    globals_gist: str = ""
    """Only for the first call of a job: a summary of what the function's globals held before it."""
    is_attempt: bool = False
    """For a denied call: whether the attempt itself was seen, rather than only the sandbox's error."""
    seconds: float = 0.0
    deferred: float = 0.0
    """The further seconds that it took to read the iterators nested in the result."""
    best: float = 0.0
    """For a timed call: its seconds in the quickest of the batch's passes."""
    opaque: str | None = None
    """What it is given or returns that cannot be compared, as words that follow the function's name."""
    private: dict[str, str] = field(default_factory=dict)
    """A digest of each piece of state that may differ between the versions, by its name. `seen` leaves these out."""
    ran: tuple[str, ...] = ()
    """The project's functions that the steps after it have run, each as `file:first line`."""
    depth: int = DEPTH
    cut_short: bool = False
    """Whether an iterator in the result had more than `depth` items."""
    reused: bool = False
    """Whether the result shares a mutable object with the result of an earlier call."""
    was_forced: bool = False
    """Whether the call met the forced condition or the injected fault that its recipe asks for."""
    locals: str = ""
    """The local variables at the forced condition, as JSON text."""

    @property
    def leaves_traces(self) -> bool:
        """Whether a later call in the same process could tell that this one was made."""
        has_changed_state = self.keeps_state or self.changes_state or self.reused
        return has_changed_state or self.leaves_files or self.uses_clock or bool(self.acts)

    @property
    def answered(self) -> bool:
        return self.status in (CallStatus.RETURNED, CallStatus.RAISED)


@dataclass(frozen=True)
class Observe(Job[Observation]):
    """Make the calls in order, and report everything that each one does.

    At a site, this job and `Cover` stop early after a call that disturbs it. The rest need a new fork.
    """

    calls: list[CallRequest]
    allowed_reads: list[str] | None


@dataclass(frozen=True)
class FindConstantResult(Job[str]):
    """Yield a description of the result if all the calls do exactly the same, and otherwise nothing."""

    calls: list[CallRequest]


@dataclass(frozen=True)
class Operands:
    """The two values that met in a comparison, as source code. They hint at inputs that would change its outcome."""

    site: int
    left: str
    right: str


@dataclass(frozen=True)
class CallCoverage:
    """Which code one call ran. `runner.function.branches` explains features."""

    status: CallStatus
    features: frozenset[int] = frozenset()
    hints: tuple[Operands, ...] = ()


@dataclass(frozen=True)
class Cover(Job[CallCoverage]):
    """Make the calls with coverage probes in place, until `seconds` have passed."""

    calls: list[CallRequest]
    reached: list[int]
    """The features that earlier calls have hit, for which no hints are needed."""
    seconds: float
    allowed_reads: list[str] | None


@dataclass(frozen=True)
class Batch:
    """Calls to measure together, as recipes."""

    warm_up: list[str]
    inputs: list[str]
    seconds: float
    """The processor time that one pass over the inputs may use."""
    depth: int
    watched: bool = False
    """Whether the calls' effects on the project's state are compared too."""
    first_calls_only: bool = False
    """Whether a version keeps state, so that no process may meet an input twice."""
    passes: int = 1
    """How many times over to time the inputs. After the first pass, a quick call is made many times in each."""
    separately: bool = False
    """Whether each call is timed by itself. Otherwise they are timed together, and each is given an equal share."""
    core: int | None = None
    """Batches with the same number start on the same core, since cores differ in speed."""


@dataclass(frozen=True)
class TimeBatch(Job[Observation]):
    """Time a batch, and yield an observation of each call with its share of the time."""

    batch: Batch


@dataclass(frozen=True)
class MeasureMemory(Job[int]):
    """Yield the peak number of bytes that the last of the batch's inputs allocates. The others warm it up."""

    batch: Batch


@dataclass(frozen=True)
class LineProfile:
    """A line of the function, and its share of the function's time."""

    text: str
    share: float


@dataclass(frozen=True)
class Profile(Job[LineProfile]):
    """Yield each line of the function that takes any time on the batch."""

    batch: Batch


@dataclass(frozen=True)
class Description:
    parameters: str
    """The shapes of the function's parameters, as JSON text that only the worker process reads."""
    helpers: list[str]
    """The source of the functions and classes that it takes from the project's other modules."""
    assumptions: list[str]
    """Those of the user's conditions that are about its parameters."""


@dataclass(frozen=True)
class Describe(Job[Description]):
    """Describe the function's parameters and its helpers."""

    uses: list[str]
    """The global names that the function uses, with at most one attribute each."""


@dataclass(frozen=True)
class TryConditions(Job[list[str]]):
    """For each recipe, yield the conditions that its arguments meet. No call is made."""

    recipes: list[str]
    conditions: list[str]


@dataclass(frozen=True)
class Reader:
    """A function that the change leaves as it is, and that reads a piece of private state."""

    state: str
    name: str
    place: str
    """As in `Observation.ran`."""


@dataclass(frozen=True)
class PossibleSteps:
    description: str
    """What a caller can do after a call, as JSON text that only the worker process reads."""
    readers: list[Reader]


@dataclass(frozen=True)
class FindSteps(Job[PossibleSteps]):
    """Make a call, and yield the steps that could follow it, with the readers of the private state that is named."""

    recipe: str
    states: list[str]
    with_module: bool
    """Whether to include the module's own functions."""


@dataclass(frozen=True)
class ScriptRun:
    has_passed: bool | None
    """None if it was cut short, which proves nothing."""
    output: str
    """The end of what it printed."""


@dataclass(frozen=True)
class RunScript(Job[ScriptRun]):
    """Run a script as the main program of a process that has imported the function's module."""

    source: str


@dataclass(frozen=True)
class ExampleInput:
    """Either the recipe of a call that an example made, or the reason why the example gave none."""

    recipe: str | None = None
    error: str | None = None
    is_too_large: bool = False
    """Whether the reason is that the call's arguments are over the size limit."""


@dataclass(frozen=True)
class RecordExamples(Job[ExampleInput]):
    """Run examples, each of which is a list of statements, and yield the calls of the function that they make."""

    examples: list[list[str]]
    first_call_only: bool
