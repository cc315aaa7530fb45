"""A search as clients see it: actions, candidates, outcomes and the summary."""

from enum import StrEnum

from skyd_protocol.base import Record
from skyd_protocol.specs import SearchSpec
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement

BASELINE_ID = "c000"


class Operator(StrEnum):
    BASELINE = "baseline"
    DRAFT = "draft"
    DEBUG = "debug"
    IMPROVE = "improve"


class Status(StrEnum):
    PENDING = "pending"
    PASSING = "passing"
    FAILING = "failing"
    BUGGY = "buggy"
    ABANDONED = "abandoned"


class OutcomeKind(StrEnum):
    EVALUATED = "evaluated"
    REJECTED = "rejected"
    AGENT_FAILED = "agent_failed"
    NO_SOLUTION = "no_solution"
    UNCHANGED = "unchanged"
    DUPLICATE = "duplicate"
    CRASHED = "crashed"
    ABORTED = "aborted"
    PARKED = "parked"


class Selection(Record, frozen=True):
    """The candidate that the next attempt starts from, and others to learn from."""

    target_id: str
    inspiration_ids: tuple[str, ...] = ()


class Action(Record, frozen=True):
    """One move. `operator` is plain text so that an unknown one is a rejected outcome, not an error."""

    operator: str
    target_id: str | None = None
    inspiration_ids: tuple[str, ...] = ()


class Usage(Record, frozen=True):
    """What an agent spent. A cost of None is unknown, which is not free."""

    tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0


class Spend(Record, frozen=True):
    """What a search has spent. Its clock runs only while an attempt is in flight."""

    attempts: int = 0
    evaluations: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0


class Evaluation(Record, frozen=True):
    """How a source scored. Only a passing one has a score; it leads if it wins by more than `margin`."""

    status: Status
    score: float | None = None
    margin: float = 0.0
    error: str | None = None
    judgement: Judgement | None = None
    seconds: float = 0.0


class Candidate(Record, frozen=True):
    """A program that an attempt wrote. `source`, `prompt` and `reply` are hashes of stored texts."""

    candidate_id: str
    operator: Operator
    attempt: int = 0
    parent_id: str | None = None
    inspiration_ids: tuple[str, ...] = ()
    status: Status = Status.PENDING
    val_score: float | None = None
    error: str | None = None
    judgement: Judgement | None = None
    summary: str = ""
    agent: Usage = Usage()
    source: str | None = None
    prompt: str | None = None
    reply: str | None = None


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
    """What a search is about. `files` maps each project file that it depends on to a SHA-256."""

    kind: str
    name: str
    path: str
    metric: str
    higher_is_better: bool
    sandbox: str
    files: dict[str, str] = {}


class Summary(Record, frozen=True):
    """A search as of event `seq`. `driven` tells the daemon's loop from a search that waits for a step."""

    ref: str
    state: State
    reason: str
    seq: int
    driven: bool
    started: float
    problem: ProblemInfo
    spec: SearchSpec
    spend: Spend
    candidates: int
    in_flight: int
    best: Candidate | None
    selected: Candidate | None


class Source(Record, frozen=True):
    """A candidate with its texts. `diff` is against the file or seed as it was when the search started."""

    candidate: Candidate
    source: str | None
    diff: str
    prompt: str | None
    reply: str | None


class Edit(Record, frozen=True):
    """The client's text with a candidate in it. `rejudged` tells that what the function uses had changed."""

    candidate_id: str
    text: str
    judgement: Judgement
    rejudged: bool
