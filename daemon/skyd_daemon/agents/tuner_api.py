"""What the daemon asks of the tuner."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.records import Parameter, Value


class Tried(Struct, frozen=True):
    """`fitness` is the score turned so that higher is better, and None for a trial that failed."""

    values: dict[str, Value]
    fitness: float | None


class Tune(ServiceRequest[dict[str, Value] | None], frozen=True):
    """The values to try next; None if no untried ones can be found."""

    parameters: dict[str, Parameter]
    trials: list[Tried]
    seed: int
