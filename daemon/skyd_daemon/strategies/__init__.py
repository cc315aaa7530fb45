"""Search algorithms. Each is a selector and an operator policy, and none has a loop of its own."""

from collections.abc import Callable

from skyd_daemon.strategies.base import Strategy
from skyd_daemon.strategies.best import Best
from skyd_daemon.strategies.greedy import Greedy
from skyd_protocol.errors import InvalidParams

_STRATEGIES: dict[str, Callable[[], Strategy]] = {"greedy": lambda: Strategy(Best(), Greedy())}


def named(name: str) -> Strategy:
    if name not in _STRATEGIES:
        raise InvalidParams(f"There is no search algorithm {name!r}. Choose from: {', '.join(_STRATEGIES)}.")
    return _STRATEGIES[name]()
