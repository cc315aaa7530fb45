"""A search as clients see it: actions, candidates, outcomes and the summary."""

import hashlib
import uuid
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

from msgspec.structs import asdict

from skyd_protocol.base import Record, Request
from skyd_protocol.fixes import Explanation
from skyd_protocol.profiles import Remainder
from skyd_protocol.specs import Noise, SearchSpec
from skyd_protocol.states import State, StopReason
from skyd_protocol.verdicts import ChangeRow, Judgement

BASELINE_ID = "c000"

_PICTURE_STARTS = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "gif"))

Value = bool | int | float | str | None


def hash_of(text: str) -> str:
    """Return the hash by which events name a stored text."""
    return hashlib.sha256(text.encode()).hexdigest()


def is_picture(artifact: object) -> bool:
    """Whether an artifact is a picture, which is kept as a data URL."""
    return isinstance(artifact, str) and artifact.startswith(_PICTURE_STARTS)


def program_id(ref: str, candidate_id: str) -> str:
    """Return a candidate's UUID, which is unique among all searches."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"skyd:{ref}/{candidate_id}"))


class Operator(StrEnum):
    BASELINE = "baseline"
    SEED = "seed"
    DRAFT = "draft"
    DEBUG = "debug"
    IMPROVE = "improve"
    ENSEMBLE = "ensemble"
    TUNE = "tune"
    INJECT = "inject"
    ADVISE = "advise"
    RESCORE = "rescore"

    @property
    def kind(self) -> str:
        """The `kind` of the candidates that it writes."""
        kinds = {"draft": "create", "debug": "repair", "improve": "refine", "ensemble": "combine"}
        return kinds.get(self.value, self.value)

    @property
    def is_starting_point(self) -> bool:
        """Whether it stands for what the search was given, rather than for an action."""
        return self in (Operator.BASELINE, Operator.SEED)


class Status(StrEnum):
    PENDING = "pending"
    PASSING = "passing"
    FAILING = "failing"
    BUGGY = "buggy"
    ABANDONED = "abandoned"


class OutcomeKind(StrEnum):
    EVALUATED = "evaluated"
    TUNED = "tuned"
    ADVISED = "advised"
    REJECTED = "rejected"
    AGENT_FAILED = "agent_failed"
    NO_SOLUTION = "no_solution"
    UNCHANGED = "unchanged"
    DUPLICATE = "duplicate"
    CRASHED = "crashed"
    ABORTED = "aborted"
    PARKED = "parked"


class Stage(StrEnum):
    """Where an attempt has got to."""

    WRITING = "writing"
    READING = "reading"
    EVALUATING = "evaluating"


class Stance(StrEnum):
    """What kind of change is wanted. An attempt made `afresh` is told nothing of the others."""

    EXPLORE = "explore"
    REFINE = "refine"
    COMBINE = "combine"
    AFRESH = "afresh"


class Topic(StrEnum):
    """What an algorithm asks advice on: breakthrough ideas, how to word each stance, or a selection strategy."""

    IDEAS = "ideas"
    STANCES = "stances"
    STRATEGY = "strategy"


class Selection(Record, frozen=True):
    """The candidate that the next attempt starts from, and others to learn from.

    The prompt carries the `instruction`, and tells how each of `recalled_ids` fared. The child joins the `island`.
    """

    target_id: str
    inspiration_ids: tuple[str, ...] = ()
    stance: Stance | None = None
    instruction: str | None = None
    recalled_ids: tuple[str, ...] = ()
    island: int | None = None


class Action(Request, frozen=True):
    """What one attempt does. The fields that a `Selection` also has mean the same here."""

    operator: str
    """Plain text, so that an unknown operator gives a rejected outcome and not a decoding error."""
    target_id: str | None = None
    inspiration_ids: tuple[str, ...] = ()
    source: str | None = None
    """The source that `inject` scores."""
    params: dict[str, Any] | None = None
    """The parameters that this source declares, as in a `params.json`."""
    stance: Stance | None = None
    instruction: str | None = None
    recalled_ids: tuple[str, ...] = ()
    island: int | None = None
    topic: Topic | None = None
    """What `advise` asks about."""

    @classmethod
    def at(cls, selection: Selection, operator: str) -> Self:
        """Return the action that carries out a selection, with all that it asks for."""
        return cls(operator, **asdict(selection))


class Parameter(Record, frozen=True, omit_defaults=True):
    """Something to tune. With a `span`, it is the number between those offsets of the source as first written."""

    type: Literal["float", "int", "categorical"]
    default: Value
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    step: int | float | None = None
    choices: tuple[Value, ...] = ()
    span: tuple[int, int] | None = None


class Usage(Record, frozen=True):
    """What an agent spent. A cost of None is unknown, which is not free."""

    tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd
        return Usage(self.tokens + other.tokens, cost, self.seconds + other.seconds)


class Spend(Record, frozen=True):
    """What a search has spent. Its clock runs only while an attempt is in flight.

    The `lost_` amounts estimate what providers may have charged for calls that never answered. Caps count them too.
    """

    attempts: int = 0
    iterations: int = 0
    evaluations: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    lost_tokens: int = 0
    lost_usd: float = 0.0


class Evaluation(Record, frozen=True):
    """How a source scored."""

    status: Status
    score: float | None = None
    """Only a passing source has one."""
    margin: float = 0.0
    """It takes the lead only if it beats the leader by more than this."""
    error: str | None = None
    judgement: Judgement | None = None
    metrics: dict[str, Any] = {}
    replicates: tuple[float, ...] = ()
    """The score of each run."""
    artifacts: str | None = None
    """The hash of a stored JSON object."""
    seconds: float = 0.0
    mean_of: tuple[str, ...] = ()
    """If the evaluator gave no score of its own, the metrics whose mean is the score."""
    files: dict[str, str] = {}
    """The SHA-256 of each data file that this evaluation was the first to read."""


class Trial(Record, frozen=True):
    """One evaluation of a candidate. The first uses its parameters' defaults; `source` is the hash of what ran."""

    index: int
    params: dict[str, Value]
    source: str | None
    status: Status
    val_score: float | None
    error: str | None
    metrics: dict[str, Any]
    replicates: tuple[float, ...]
    seconds: float


class Inherited(Record, frozen=True):
    """What a candidate was in the search that it comes from. `parent_id` is its parent's id in the new one."""

    candidate_id: str
    operator: Operator
    parent_id: str | None
    score: float | None
    model: str | None = None


class Candidate(Record, frozen=True):
    """A program that an attempt wrote, as of its best trial. Only results have a `holdout_score`, never stepping views.

    `source`, `prompt`, `reply` and `artifacts` are hashes of stored texts. `created` is Unix time.
    """

    candidate_id: str
    operator: Operator
    kind: str
    attempt: int = 0
    iteration: int = 0
    generation: int = 0
    created: float = 0.0
    parent_id: str | None = None
    inspiration_ids: tuple[str, ...] = ()
    status: Status = Status.PENDING
    val_score: float | None = None
    holdout_score: float | None = None
    error: str | None = None
    judgement: Judgement | None = None
    metrics: dict[str, Any] = {}
    parameters: dict[str, Parameter] = {}
    params: dict[str, Value] = {}
    trials: tuple[Trial, ...] = ()
    summary: str = ""
    agent: Usage = Usage()
    model: str | None = None
    source: str | None = None
    prompt: str | None = None
    reply: str | None = None
    artifacts: str | None = None
    inherited: Inherited | None = None
    island: int | None = None
    """The island that it was born on, if the algorithm has islands."""


class Rise(NamedTuple):
    """A time that the best score got better, in minutes on the search's clock."""

    minutes: float
    candidate_id: str
    score: float


class Ticket(Record, frozen=True):
    """The receipt for an action: the attempt's number, or else why it was rejected."""

    id: int | None
    action: Action
    candidate_id: str | None = None
    rejected: str | None = None


class Outcome(Record, frozen=True):
    kind: OutcomeKind
    ticket: Ticket
    candidate: Candidate | None = None
    reason: str | None = None


class ProblemInfo(Record, frozen=True):
    """What a search is about."""

    kind: str
    name: str
    path: str
    metric: str
    higher_is_better: bool
    sandbox: str
    files: dict[str, str] = {}
    """The SHA-256 of each file that its scores depend on."""
    language: str = "python"
    suffix: str = ".py"
    noise: Noise = Noise()
    holdout: bool = False
    passed: tuple[str, ...] = ()
    """The names of the secret variables that the client passed to the evaluator on purpose."""
    called_back: bool = False
    """Whether the evaluator lives in the client."""
    occurrence: int = 0
    """Tells a function from others of the same name in its file."""
    on_disk: str | None = None
    """The SHA-256 that a function's file had at the start, when the client's text may have been unsaved.

    It is empty if there was no such file.
    """
    has_parts: bool = False
    """Whether each attempt rewrites one of many functions, on top of the best candidate so far."""
    is_folder: bool = False
    """Whether a source holds several files, as `folders.py` describes."""


class Lesson(Record, frozen=True):
    """The card that the earlier search `ref` left, and that went into the prompts of a later one."""

    ref: str
    card: str


class FrontPoint(Record, frozen=True):
    candidate_id: str
    objectives: dict[str, float]


class Refusal(Record, frozen=True):
    """An agent's reply that gave no new candidate, and why."""

    attempt: int
    kind: OutcomeKind
    reason: str
    model: str
    prompt: str
    reply: str


class Summary(Record, frozen=True):
    """A search as of event `seq`."""

    ref: str
    state: State
    reason: str
    """Why it is in that state, in words."""
    seq: int
    driven: bool
    """True while the daemon's loop runs it, and false while it waits for a step."""
    started: float
    problem: ProblemInfo
    spec: SearchSpec
    spend: Spend
    candidates: int
    in_flight: int
    best: Candidate | None
    """The leader by validation score."""
    selected: Candidate | None
    """The candidate that the search offers as its result."""
    noise_band: float
    folder: str
    cause: int | None = None
    """The code of the error that parked it, if one did."""
    stale: str | None = None
    """How its function has changed on disk, if it has."""
    dismissed: bool = False
    """Whether the user has finished with it, so that editors hide it."""
    accepted: str | None = None
    """The id of the candidate that the user accepted."""
    steering: tuple[str, ...] = ()
    """The texts that `steer` has been given."""
    added_calls: tuple[str, ...] = ()
    """The calls that `steer` has been given."""
    viewers: int = 0
    """How many subscriptions it has right now."""
    lessons: tuple[Lesson, ...] = ()
    """The cards that it was given, the newest first. It was also given the winner of the newest."""
    withdrawn: str | None = None
    """Why its candidates are no longer offered, if they are not."""
    stop_reason: StopReason | None = None
    """Why it has settled."""
    explanation: Explanation | None = None
    """The cause, fix and headline of the error that parked it, if one did."""
    speedup: float | None = None
    """For a workload: that of the whole command, with the selected candidate. The next two are for a workload too."""
    changes: tuple[ChangeRow, ...] = ()
    remains: tuple[Remainder, ...] = ()
    front: tuple[FrontPoint, ...] = ()
    """With several objectives: the candidates that no other beats on all of them, the best on the first one first."""


class Source(Record, frozen=True):
    """A candidate with its texts. `diff` is against the file or seed as it was when the search started."""

    candidate: Candidate
    source: str | None
    diff: str
    prompt: str | None
    reply: str | None
    artifacts: dict[str, Any]


class Score(Record, frozen=True):
    """How a problem's seed, or else its baseline, scores."""

    score: float | None
    metric: str
    error: str | None
    metrics: dict[str, Any]
    artifacts: dict[str, Any]
    notes: tuple[str, ...] = ()


class Finding(Record, frozen=True):
    """One thing that `diagnose` has looked at. A `fix` tells of something amiss; with `is_fatal`, no search can run."""

    topic: str
    text: str
    fix: str | None = None
    is_fatal: bool = False


class FileEdit(Record, frozen=True):
    """The new `text` of one file. `before` is the SHA-256 of the text that it replaces."""

    path: str
    before: str
    text: str


class Edit(Record, frozen=True):
    """What accepting a candidate changes. A client writes all the `files` or none.

    `text` is the client's own text with the candidate in it. `rejudged` tells that what the function uses had changed.
    """

    candidate_id: str
    text: str
    judgement: Judgement
    rejudged: bool
    files: tuple[FileEdit, ...]
