"""Which selector and which policy each algorithm's name stands for."""

from dataclasses import dataclass
from typing import Any

import msgspec

from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.strategies.adaevolve.selector import AdaEvolveSelector
from skyd_daemon.strategies.base import Policy, Selector
from skyd_daemon.strategies.beam import BeamSearchSelector
from skyd_daemon.strategies.best import BestSelector
from skyd_daemon.strategies.best_of_n import BestOfNSelector
from skyd_daemon.strategies.blend import ByYieldPolicy, WeightedSelector
from skyd_daemon.strategies.evox.selector import EvoXSelector
from skyd_daemon.strategies.gepa import GepaSelector
from skyd_daemon.strategies.greedy import GreedyPolicy
from skyd_daemon.strategies.improve import ImprovePolicy
from skyd_daemon.strategies.independent import IndependentSelector
from skyd_daemon.strategies.openevolve.selector import OpenEvolveSelector
from skyd_daemon.strategies.topk import TopKSelector
from skyd_protocol import algorithms
from skyd_protocol.errors import InvalidParams
from skyd_protocol.events import Started
from skyd_protocol.records import Stance
from skyd_protocol.specs import SearchSpec


@dataclass(frozen=True)
class CatalogueEntry:
    selector: Selector
    policy: Policy


def build(started: Started, sandboxes: Sandboxes) -> CatalogueEntry:
    """One that has learned nothing yet."""
    spec, problem = started.spec, started.problem
    match constants := _constants(spec, *_kinds(spec))[0]:
        case algorithms.Best():
            return CatalogueEntry(*_constants(spec, BestSelector, GreedyPolicy))
        case algorithms.Blend():
            return CatalogueEntry(WeightedSelector(constants), ByYieldPolicy(constants))
        case algorithms.Independent():
            return CatalogueEntry(IndependentSelector(), ImprovePolicy(drafts=Stance.AFRESH))
        case algorithms.TopK():
            selector: Selector = TopKSelector(constants.num_context_programs)
        case algorithms.BestOfN():
            selector = BestOfNSelector(constants)
        case algorithms.BeamSearch():
            selector = BeamSearchSelector(constants)
        case algorithms.AdaEvolve():
            selector = AdaEvolveSelector(constants, problem)
        case algorithms.EvoX():
            selector = EvoXSelector(constants, started, sandboxes)
        case algorithms.OpenEvolve():
            selector = OpenEvolveSelector(constants)
        case _:
            selector = GepaSelector(constants, problem)
    return CatalogueEntry(selector, ImprovePolicy())


def selector_constants(spec: SearchSpec) -> msgspec.Struct:
    constants: msgspec.Struct = _constants(spec, *_kinds(spec))[0]
    return constants


def caveats(spec: SearchSpec) -> list[str]:
    """What the user should know before it runs. Raises for a name or an option that will not do."""
    known = {name for each in _constants(spec, *_kinds(spec)) for name in each.__struct_fields__}
    ignored = ", ".join(name for name in spec.options if name not in known)
    told = [f"The {spec.search} search does not use these settings: {ignored}."] if ignored else []
    if spec.is_offline and spec.search == "evox":
        told.append("With no model to rewrite its strategy, evox picks parents uniformly throughout.")
    return told


def _kinds(spec: SearchSpec) -> list[type[msgspec.Struct]]:
    if (kind := algorithms.SELECTORS.get(spec.search)) is None:
        names = ", ".join(algorithms.SELECTORS)
        raise InvalidParams(f"There is no search algorithm {spec.search!r}. Choose from: {names}.")
    return [kind, algorithms.Greedy] if kind is algorithms.Best else [kind]


def _constants(spec: SearchSpec, *kinds: type[msgspec.Struct]) -> list[Any]:
    """Each kind takes the options that are its fields."""
    try:
        return [msgspec.convert(spec.options, kind, strict=False) for kind in kinds]
    except msgspec.ValidationError as error:
        raise InvalidParams(f"Bad options for {spec.search}: {error}.") from error
