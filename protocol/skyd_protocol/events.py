"""The events of a search. The journal stores them as they are here, so a field is never renamed or removed."""

from typing import get_args

from skyd_protocol.base import Record
from skyd_protocol.fixes import Explanation
from skyd_protocol.profiles import Remainder
from skyd_protocol.records import (
    Action,
    Evaluation,
    Inherited,
    Lesson,
    OutcomeKind,
    Parameter,
    ProblemInfo,
    Topic,
    Usage,
    Value,
)
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec
from skyd_protocol.states import State, StopReason


class BaseEvent(Record, frozen=True, kw_only=True, tag_field="type"):
    """The fields of every event, which the commit fills in. `time` is Unix time; `clock` is the search's own."""

    ref: str = ""
    seq: int = 0
    time: float = 0.0
    clock: float = 0.0


class Started(BaseEvent, frozen=True, tag="started"):
    """Always first. `definition` is the hash of the stored text from which the problem can be reopened.

    With learning, `cards` holds the hashes of earlier searches' lessons, and `reference` that of their winner.
    """

    problem: ProblemInfo
    spec: SearchSpec
    definition: str
    cards: tuple[str, ...] = ()
    reference: str | None = None
    lessons: tuple[Lesson, ...] = ()


class StateChanged(BaseEvent, frozen=True, tag="stateChanged"):
    state: State
    reason: str
    driven: bool = False
    cause: int | None = None
    stop_reason: StopReason | None = None
    explanation: Explanation | None = None


class Resumed(BaseEvent, frozen=True, tag="resumed"):
    """The search runs again, under this budget and with its patience renewed, on the new `cluster` if there is one.

    `sandbox` names what contains it from now on. Any `models` take the place of those that it had.
    """

    budget: Budget
    cluster: str | None = None
    sandbox: str | None = None
    models: tuple[ModelSpec, ...] = ()


class ProposalRejected(BaseEvent, frozen=True, tag="proposalRejected"):
    """The policy proposed something that cannot be done. A person's mistakes are not recorded."""

    action: Action
    reason: str


class AttemptStarted(BaseEvent, frozen=True, tag="attemptStarted"):
    """An action `by_hand` was given to `run`, rather than proposed by the policy. `model` is the bandit's pick."""

    attempt: int
    action: Action
    by_hand: bool = False
    model: str | None = None


class AgentAnswered(BaseEvent, frozen=True, tag="agentAnswered"):
    """A model replied, usably or not. `prompt` and `reply` are hashes. Attempt 0 asks it for a function's inputs.

    With `looked`, it used these tools on the project, and the attempt's answer is still to come.
    """

    attempt: int
    model: str
    usage: Usage
    prompt: str
    reply: str
    looked: tuple[str, ...] = ()


class CallSent(BaseEvent, frozen=True, tag="callSent"):
    """What a model call may cost if the daemon dies during it. Recorded under a cap, or before the first reply."""

    attempt: int
    usage: Usage


class CallLost(BaseEvent, frozen=True, tag="callLost"):
    """A call got no answer, but may be charged for. `usage` is its reservation under a cap, or else an estimate."""

    attempt: int
    usage: Usage


class Advised(BaseEvent, frozen=True, tag="advised"):
    """What the algorithm took from a model's advice. `texts` are hashes."""

    attempt: int
    topic: Topic
    texts: tuple[str, ...]


class AdviceWithdrawn(BaseEvent, frozen=True, tag="adviceWithdrawn"):
    """The selection strategy with this hash has failed, and the one before it takes over."""

    text: str
    reason: str


class CandidateWritten(BaseEvent, frozen=True, tag="candidateWritten"):
    """Candidates with one `fingerprint` count as the same program.

    Attempt 0 writes the baseline, the seed, and any that are `inherited`. One of those may have to wait for its score.
    """

    attempt: int
    candidate_id: str
    source: str | None
    fingerprint: str
    summary: str = ""
    parameters: dict[str, Parameter] = {}
    inherited: Inherited | None = None


class CandidateScored(BaseEvent, frozen=True, tag="candidateScored"):
    candidate_id: str
    evaluation: Evaluation


class CandidateTuned(BaseEvent, frozen=True, tag="candidateTuned"):
    """A further trial, with these values. `source` is the hash of the program that ran."""

    candidate_id: str
    evaluation: Evaluation
    params: dict[str, Value]
    source: str


class CandidateRejudged(BaseEvent, frozen=True, tag="candidateRejudged"):
    """A function's candidate was judged again, on calls that were added since. This replaces its earlier evaluation."""

    candidate_id: str
    evaluation: Evaluation


class Steered(BaseEvent, frozen=True, tag="steered"):
    """Every later prompt carries the `text`, and every later verdict covers the `calls`."""

    text: str | None = None
    calls: tuple[str, ...] = ()


class Profiled(BaseEvent, frozen=True, tag="profiled"):
    """Where a workload's time goes with the best candidate so far, and why."""

    remains: tuple[Remainder, ...]


class HoldoutScored(BaseEvent, frozen=True, tag="holdoutScored"):
    """How a candidate, with these values, scored on the holdout split. No policy or prompt sees this."""

    candidate_id: str
    params: dict[str, Value]
    score: float | None
    error: str | None


class Learned(BaseEvent, frozen=True, tag="learned"):
    """What later searches with this `scope` are told: the hashes of a card and of the winner's source."""

    scope: str
    card: str
    winner: str


class AttemptEnded(BaseEvent, frozen=True, tag="attemptEnded"):
    """`exhausted` means that the agent has nothing more to offer for this attempt's action."""

    attempt: int
    kind: OutcomeKind
    reason: str | None = None
    exhausted: bool = False
    needed: Usage | None = None
    """What its next call would have taken, if a cap had no room for that."""

    @property
    def is_iteration(self) -> bool:
        """Whether it counts against a budget of iterations."""
        return not (self.exhausted or self.is_cut_short or self.kind is OutcomeKind.ADVISED)

    @property
    def is_cut_short(self) -> bool:
        return self.kind in (OutcomeKind.ABORTED, OutcomeKind.PARKED)


class StaleChanged(BaseEvent, frozen=True, tag="staleChanged"):
    """The function on disk differs from what the search saw, for this `reason`. Without one, it is the same again."""

    reason: str | None


class Withdrawn(BaseEvent, frozen=True, tag="withdrawn"):
    """An accept has found that the verdicts no longer hold, as code that the function uses has changed.

    `by_own_file` says that the change is in the function's own file, and `lost` holds the pieces of that code which it
    no longer has. A later accept that succeeds undoes this.
    """

    reason: str
    by_own_file: bool
    lost: tuple[str, ...] = ()


class Moved(BaseEvent, frozen=True, tag="moved"):
    """The function's file has been renamed."""

    path: str


class Dismissed(BaseEvent, frozen=True, tag="dismissed"):
    """The user has finished with the search, having `accepted` that candidate or none. Resuming undoes it."""

    accepted: str | None = None


class Notice(BaseEvent, frozen=True, tag="notice"):
    """Something that viewers should know, and that changes no state."""

    text: str


class Removed(BaseEvent, frozen=True, tag="removed"):
    """Ends a subscription whose search has been removed. No journal holds it."""


class Unknown(BaseEvent, frozen=True, tag="unknown"):
    """What a client makes of a type that is newer than it is. The daemon never sends one."""


Event = (
    Started
    | StateChanged
    | Resumed
    | ProposalRejected
    | AttemptStarted
    | AgentAnswered
    | CallSent
    | CallLost
    | Advised
    | AdviceWithdrawn
    | CandidateWritten
    | CandidateScored
    | CandidateTuned
    | CandidateRejudged
    | Steered
    | Profiled
    | HoldoutScored
    | Learned
    | AttemptEnded
    | StaleChanged
    | Withdrawn
    | Moved
    | Dismissed
    | Notice
    | Removed
    | Unknown
)

TYPES = frozenset(event_class.__struct_config__.tag for event_class in get_args(Event))
