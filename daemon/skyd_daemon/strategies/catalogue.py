"""Builds the selector and the policy that an algorithm's name stands for."""

from dataclasses import dataclass, field
from typing import TypeVar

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

Constants = TypeVar("Constants", bound=msgspec.Struct)


@dataclass(frozen=True)
class CatalogueEntry:
    """The two parts of an algorithm."""

    selector: Selector
    policy: Policy = field(default_factory=ImprovePolicy)


def build(started: Started, sandboxes: Sandboxes) -> CatalogueEntry:
    """Return a search's algorithm, before it has learned anything."""
    spec, problem = started.spec, started.problem
    constants = selector_constants(spec)
    match constants:
        case algorithms.Best():
            return CatalogueEntry(BestSelector(constants), GreedyPolicy(_from_options(spec, algorithms.Greedy)))
        case algorithms.Blend():
            return CatalogueEntry(WeightedSelector(constants), ByYieldPolicy(constants))
        case algorithms.Independent():
            return CatalogueEntry(IndependentSelector(), ImprovePolicy(draft_stance=Stance.AFRESH))
        case algorithms.TopK():
            return CatalogueEntry(TopKSelector(constants))
        case algorithms.BestOfN():
            return CatalogueEntry(BestOfNSelector(constants))
        case algorithms.BeamSearch():
            return CatalogueEntry(BeamSearchSelector(constants))
        case algorithms.AdaEvolve():
            return CatalogueEntry(AdaEvolveSelector(constants, problem))
        case algorithms.EvoX():
            return CatalogueEntry(EvoXSelector(constants, started, sandboxes))
        case algorithms.OpenEvolve():
            return CatalogueEntry(OpenEvolveSelector(constants))
        case algorithms.Gepa():
            return CatalogueEntry(GepaSelector(constants, problem))
    raise AssertionError(f"{spec.search} is in SELECTORS, but has no case in the catalogue.")


def selector_constants(spec: SearchSpec) -> msgspec.Struct:
    """Return the constants of a search's selector. Raises `InvalidParams` for an unknown name or a bad option."""
    record_type = algorithms.SELECTORS.get(spec.search)
    if record_type is None:
        names = ", ".join(algorithms.SELECTORS)
        raise InvalidParams(f"There is no search algorithm {spec.search!r}. Choose from: {names}.")
    return _from_options(spec, record_type)


def caveats(spec: SearchSpec) -> list[str]:
    """Return warnings to show before a search starts. Raises `InvalidParams` for an unknown name or a bad option."""
    constants = selector_constants(spec)
    used = set(constants.__struct_fields__)
    if spec.objectives:  # they give the front
        used.update(("pareto_objectives", "higher_is_better"))
    if isinstance(constants, algorithms.Best):  # only this algorithm's policy has constants of its own
        used.update(_from_options(spec, algorithms.Greedy).__struct_fields__)

    warnings = []
    ignored = ", ".join(name for name in spec.options if name not in used)
    if ignored:
        warnings.append(f"The {spec.search} search does not use these settings: {ignored}.")
    if spec.is_offline and isinstance(constants, algorithms.EvoX):
        warnings.append("With no model to rewrite its strategy, evox picks parents uniformly throughout.")
    return warnings


def _from_options(spec: SearchSpec, record_type: type[Constants]) -> Constants:
    """Fill a record in from those of the search's options that are its fields."""
    try:
        return msgspec.convert(spec.options, record_type, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidParams(f"Bad options for {spec.search}: {error}.") from error
