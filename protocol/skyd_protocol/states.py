"""A search's states and the legal moves between them. Only this table may say what follows what."""

from enum import StrEnum


class State(StrEnum):
    RUNNING = "running"
    DONE = "done"
    PARKED = "parked"
    STOPPED = "stopped"
    FAILED = "failed"

    @property
    def settled(self) -> bool:
        return self is not State.RUNNING

    def may_become(self, other: "State") -> bool:
        return other in _MOVES[self]


_MOVES = {
    # Running follows running when the daemon's loop takes over from a client that was stepping.
    State.RUNNING: {State.RUNNING, State.DONE, State.PARKED, State.STOPPED, State.FAILED},
    # A settled state is said again after any later event, since readers stop at a last event that is settled.
    State.DONE: {State.RUNNING, State.DONE},
    State.PARKED: {State.RUNNING, State.PARKED},
    State.STOPPED: {State.RUNNING, State.STOPPED},
    State.FAILED: {State.RUNNING, State.FAILED},
}
