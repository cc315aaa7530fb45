"""Every way in which a search can end, each with its state, its typed reason and its wording."""

from dataclasses import dataclass

from skyd_protocol import events, phrases
from skyd_protocol.errors import Refused, SkydError
from skyd_protocol.fixes import AddBudget, Explanation, Limit
from skyd_protocol.states import State, StopReason


@dataclass(frozen=True)
class SearchEnd:
    """How a search ends: the state in which it settles, and why."""

    state: State
    stop_reason: StopReason
    reason: str
    """The stop reason in words, to follow "The search is done: "."""
    cause: int | None = None
    """The code of the error that parks the search, if one does."""
    explanation: Explanation | None = None
    """That error's cause and fix, for clients that word the fix themselves."""

    def as_event(self) -> events.StateChanged:
        return events.StateChanged(
            self.state, self.reason, cause=self.cause, stop_reason=self.stop_reason, explanation=self.explanation
        )


NO_IDEAS = SearchEnd(State.DONE, StopReason.NO_IDEAS, "no ideas left")
ONLY_REPEATS = SearchEnd(State.DONE, StopReason.NO_IDEAS, "no ideas left: the replies only repeat earlier candidates")
COST_UNKNOWN = SearchEnd(
    State.PARKED,
    StopReason.COST_UNKNOWN,
    "a reply's cost is unknown, so the cost cap cannot be kept; cap tokens instead",
)
REQUESTED = SearchEnd(State.STOPPED, StopReason.REQUESTED, "it was stopped on request")
CLOSED = SearchEnd(State.STOPPED, StopReason.CLOSED, "it was closed with budget left")
HOLDOUT_INTERRUPTED = SearchEnd(State.STOPPED, StopReason.HOLDOUT_INTERRUPTED, "it was stopped during its holdout runs")
CLIENT_GONE = SearchEnd(State.STOPPED, StopReason.CLIENT_GONE, "its script was interrupted, or has ended")
DAEMON_STOPPED = SearchEnd(State.STOPPED, StopReason.DAEMON_STOPPED, phrases.DAEMON_STOPPED)


def evaluation_limit(limit: int) -> SearchEnd:
    noun = "evaluations" if limit > 1 else "evaluation"
    return SearchEnd(State.DONE, StopReason.EVALUATION_LIMIT, f"the budget of {limit} {noun} is spent")


def iteration_limit(limit: int) -> SearchEnd:
    noun = "iterations" if limit > 1 else "iteration"
    return SearchEnd(State.DONE, StopReason.ITERATION_LIMIT, f"the budget of {limit} {noun} is spent")


def time_limit(seconds: float) -> SearchEnd:
    return SearchEnd(State.DONE, StopReason.TIME_LIMIT, f"the budget of {seconds:g} s is spent")


def token_limit(tokens: int) -> SearchEnd:
    reason = f"the budget of {tokens:,} tokens has no room for another reply"
    return SearchEnd(State.DONE, StopReason.TOKEN_LIMIT, reason)


def no_gain(tries: int) -> SearchEnd:
    return SearchEnd(State.DONE, StopReason.NO_GAIN, f"no gain in the last {tries} tries")


def cost_limit(usd: float) -> SearchEnd:
    return SearchEnd(State.PARKED, StopReason.COST_LIMIT, f"the cost cap of ${usd:g} has no room for another reply")


def unusable_replies(count: int, last_reason: str) -> SearchEnd:
    reason = f"{count} replies in a row gave nothing to evaluate; the last: {last_reason}"
    return SearchEnd(State.PARKED, StopReason.UNUSABLE_REPLIES, reason)


def impossible_actions(count: int, last_reason: str) -> SearchEnd:
    reason = f"the policy proposed {count} impossible actions in a row; the last: {last_reason}"
    return SearchEnd(State.PARKED, StopReason.IMPOSSIBLE_ACTIONS, reason)


def parked_by(error: SkydError) -> SearchEnd:
    return SearchEnd(State.PARKED, StopReason.ERROR, str(error), error.code, error.explanation)


def internal_error(error: BaseException) -> SearchEnd:
    reason = f"skyd itself failed with {type(error).__name__}; see `skyd daemon logs`"
    return SearchEnd(State.FAILED, StopReason.INTERNAL_ERROR, reason)


def refusal_to_resume(ref: str, limit_reached: SearchEnd) -> Refused:
    """Return the error for resuming a search that would at once end again, naming the limit to raise."""
    match limit_reached.stop_reason:
        case StopReason.TOKEN_LIMIT | StopReason.COST_UNKNOWN:
            limit = Limit.TOKENS
        case StopReason.COST_LIMIT:
            limit = Limit.COST
        case _:
            limit = Limit.EVALUATIONS
    return Refused(f"{ref} cannot go on: {limit_reached.reason}.", AddBudget(ref, limit))
