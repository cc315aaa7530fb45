"""Search algorithms. Each is a selector and an operator policy, and none has a loop of its own."""

from typing import Any

import msgspec

from skyd_daemon.strategies.base import Strategy
from skyd_daemon.strategies.best import Best
from skyd_daemon.strategies.greedy import Greedy
from skyd_daemon.strategies.topk import Improve, TopK
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import SearchSpec

_ALGORITHMS: dict[str, tuple[Any, Any]] = {"greedy": (Best, Greedy), "topk": (TopK, Improve)}


def build(spec: SearchSpec) -> Strategy:
    """Each part takes the options that are its fields."""
    if spec.search not in _ALGORITHMS:
        raise InvalidParams(f"There is no search algorithm {spec.search!r}. Choose from: {', '.join(_ALGORITHMS)}.")
    kinds = _ALGORITHMS[spec.search]
    try:
        selector, policy = (msgspec.convert(spec.options, kind) for kind in kinds)
    except msgspec.ValidationError as error:
        raise InvalidParams(f"Bad options for {spec.search}: {error}.") from error
    known = {name for kind in kinds for name in kind.__struct_fields__}
    return Strategy(selector, policy, tuple(name for name in spec.options if name not in known))
