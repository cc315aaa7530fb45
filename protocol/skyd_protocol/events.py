"""The events of a search. The journal stores them as they are here, so a field is never renamed or removed."""

from skyd_protocol.base import Record
from skyd_protocol.records import Action, Evaluation, OutcomeKind, ProblemInfo, Usage
from skyd_protocol.specs import Budget, SearchSpec
from skyd_protocol.states import State


class BaseEvent(Record, frozen=True, kw_only=True, tag_field="type"):
    """The commit fills these in: `time` is Unix time, and `clock` the seconds that the search has run."""

    ref: str = ""
    seq: int = 0
    time: float = 0.0
    clock: float = 0.0


class Started(BaseEvent, frozen=True, tag="started"):
    """Always first. `definition` is the hash of the stored text from which the problem can be reopened."""

    problem: ProblemInfo
    spec: SearchSpec
    definition: str


class StateChanged(BaseEvent, frozen=True, tag="stateChanged"):
    state: State
    reason: str
    driven: bool = False


class Resumed(BaseEvent, frozen=True, tag="resumed"):
    """The search runs again, under this budget and with its patience renewed."""

    budget: Budget


class AttemptStarted(BaseEvent, frozen=True, tag="attemptStarted"):
    attempt: int
    action: Action


class AgentAnswered(BaseEvent, frozen=True, tag="agentAnswered"):
    """A model replied, usably or not. `prompt` and `reply` are hashes."""

    attempt: int
    model: str
    usage: Usage
    prompt: str
    reply: str


class CandidateWritten(BaseEvent, frozen=True, tag="candidateWritten"):
    """Attempt 0 is the baseline. Candidates with one `fingerprint` count as the same program."""

    attempt: int
    candidate_id: str
    source: str | None
    fingerprint: str
    summary: str = ""


class CandidateScored(BaseEvent, frozen=True, tag="candidateScored"):
    candidate_id: str
    evaluation: Evaluation


class AttemptEnded(BaseEvent, frozen=True, tag="attemptEnded"):
    """`exhausted` means that the agent has nothing more to offer for this attempt's action."""

    attempt: int
    kind: OutcomeKind
    reason: str | None = None
    exhausted: bool = False


class Notice(BaseEvent, frozen=True, tag="notice"):
    """Something that viewers should know, and that changes no state."""

    text: str


Event = (
    Started
    | StateChanged
    | Resumed
    | AttemptStarted
    | AgentAnswered
    | CandidateWritten
    | CandidateScored
    | AttemptEnded
    | Notice
)
