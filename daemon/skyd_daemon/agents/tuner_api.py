"""The request that the daemon sends to the tuner process."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.records import Parameter, Value


class Tried(Struct, frozen=True):
    """The parameter values of an earlier trial, and how they did."""

    values: dict[str, Value]
    fitness: float | None
    """The score, signed so that higher is better, or None if the trial failed."""


class Tune(ServiceRequest[dict[str, Value] | None], frozen=True):
    """Pick the values to try next. The result is None if no untried values can be found."""

    parameters: dict[str, Parameter]
    trials: list[Tried]
    seed: int
