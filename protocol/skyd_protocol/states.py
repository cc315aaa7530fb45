"""A search's states, the legal moves between them, and the reasons for which a search stops running."""

from enum import StrEnum


class State(StrEnum):
    """Whether a search is running, and if not, how it ended. A search in any other state can be resumed."""

    RUNNING = "running"
    DONE = "done"
    """It spent its budget or ran out of ideas."""
    PARKED = "parked"
    """It cannot go on until the user does something, such as fixing a key or raising a cost cap."""
    STOPPED = "stopped"
    """It was told to stop before it was done."""
    FAILED = "failed"
    """skyd itself went wrong."""

    @property
    def settled(self) -> bool:
        """Whether the search has stopped running, for whatever reason."""
        return self is not State.RUNNING

    def may_become(self, other: "State") -> bool:
        return other in _LEGAL_MOVES[self]


# Only this table says which state may follow which.
_LEGAL_MOVES = {
    # Running follows running when the daemon's loop takes over from a client that was stepping.
    State.RUNNING: {State.RUNNING, State.DONE, State.PARKED, State.STOPPED, State.FAILED},
    # A settled state is repeated after any later event, since readers stop at a last event that is settled.
    State.DONE: {State.RUNNING, State.DONE},
    State.PARKED: {State.RUNNING, State.PARKED},
    State.STOPPED: {State.RUNNING, State.STOPPED},
    State.FAILED: {State.RUNNING, State.FAILED},
}


class StopReason(StrEnum):
    """Why a search has settled. Programs test this; the `reason` beside it says the same to people."""

    # The search is done.
    EVALUATION_LIMIT = "evaluation_limit"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    TOKEN_LIMIT = "token_limit"
    NO_GAIN = "no_gain"
    """The budget's `patience` has run out."""
    NO_IDEAS = "no_ideas"
    """The algorithm has nothing more to propose, or the replies only repeat earlier candidates."""

    # The search is parked.
    COST_LIMIT = "cost_limit"
    COST_UNKNOWN = "cost_unknown"
    """It has a cost cap, and the cost of a reply is unknown."""
    UNUSABLE_REPLIES = "unusable_replies"
    IMPOSSIBLE_ACTIONS = "impossible_actions"
    ERROR = "error"
    """It met an error that the user must fix. The `cause` is that error's code."""

    # The search is stopped.
    REQUESTED = "requested"
    """A client called `stop`."""
    CLOSED = "closed"
    """A client called `close` while there was budget left."""
    HOLDOUT_INTERRUPTED = "holdout_interrupted"
    """It would have been done, but was stopped before its holdout runs had finished."""
    CLIENT_GONE = "client_gone"
    """The connection that it was tied to has ended."""
    DAEMON_STOPPED = "daemon_stopped"

    # The search has failed.
    INTERNAL_ERROR = "internal_error"
