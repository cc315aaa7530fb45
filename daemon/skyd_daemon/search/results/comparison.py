"""Compares searches: groups those that differ only in their seed, and says which differences are more than noise."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from skyd_daemon.judge.speedup import margin, t_quantile
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol.comparisons import Comparison, Group, Standing
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import Budget


def compare(ledgers: Sequence[Ledger], origins: Mapping[str, Ledger]) -> Comparison:
    """`origins` has, by ref, the searches that any of these have rescored, as far back as they still exist."""
    problem = ledgers[0].started.problem
    changed_data = _changed_data(ledgers)
    alike: dict[tuple[bytes, str], list[Ledger]] = {}
    for ledger in ledgers:
        other = ledger.started.problem
        if (other.metric, other.higher_is_better) != (problem.metric, problem.higher_is_better):
            refs = f"{ledgers[0].started.ref} and {ledger.started.ref}"
            raise InvalidParams(f"{refs} do not have the same metric, so their scores do not compare.")
        data = " ".join(ledger.data_files.get(path, "") for path in changed_data)
        alike.setdefault((_all_but_the_seed(_with_origins(ledger, origins)), data), []).append(ledger)

    sign = 1 if problem.higher_is_better else -1
    ranked = sorted(alike.values(), key=lambda group: -sign * statistics.fmean(_bests_of(group) or [-sign * math.inf]))
    labels = _labels_for([group[0] for group in ranked])
    groups = [_group(members, label, ranked[0], origins) for members, label in zip(ranked, labels, strict=True)]

    notes = []
    if any(ledger.started.problem.path != problem.path for ledger in ledgers):
        notes.append("They are not all searches of one problem, so their scores may not compare.")
    elif any(ledger.started.problem.files != problem.files for ledger in ledgers):
        notes.append("They were not all scored by the same evaluator. `skyd rescore` brings a search up to date.")
    elif changed_data:
        name = PurePath(changed_data[0]).name
        notes.append(f"They were not all scored on the same {name}. `skyd rescore` brings a search up to date.")
    if unfinished := [ledger.started.ref for ledger in ledgers if not ledger.state.settled]:
        notes.append(f"Still running: {', '.join(unfinished)}.")
    return Comparison(problem.metric, problem.higher_is_better, tuple(groups), tuple(notes))


def _changed_data(ledgers: Sequence[Ledger]) -> list[str]:
    """The data files that were not the same for all the searches that read them."""
    versions = {version for ledger in ledgers for version in ledger.data_files.items()}
    counts = Counter(path for path, _ in versions)
    return sorted(path for path, count in counts.items() if count > 1)


def _with_origins(ledger: Ledger, origins: Mapping[str, Ledger]) -> list[Ledger]:
    """A rescored search, and then those whose work it holds."""
    origin = origins.get(ledger.rescored_ref or "")
    return [ledger, *(_with_origins(origin, origins) if origin else [])]


def _all_but_the_seed(stages: Sequence[Ledger]) -> bytes:
    parts = []
    for ledger in stages:
        spec = replace(ledger.spec, seed=0, output_dir=None, tags=())
        if ledger is not stages[-1]:  # its budget is only the number of candidates that it was given
            spec = replace(spec, origin=None, budget=Budget())
        parts.append([spec, _models_of(ledger), ledger.started.definition, ledger.started.problem.files])
    return msgspec.json.encode(parts, order="sorted")


def _origin_of(ledger: Ledger) -> str:
    if ledger.rescored_ref:
        return "rescored"
    return f"from {ledger.spec.origin.ref.partition('/')[0]}" if ledger.spec.origin else ""


def _models_of(ledger: Ledger) -> str:
    """Those that it has now, after any that a `resume` has replaced."""
    names = [model.name for model in ledger.spec.models]
    earlier = [name for name in ledger.models_that_replied if name not in names] if names else []
    return " then ".join([*earlier, ", ".join(names) or "offline"])


# What may set a group apart, in the order in which its label has them. The algorithm is always there.
_TRAITS: tuple[Callable[[Ledger], str], ...] = (
    lambda ledger: ledger.spec.command.name if ledger.spec.command else _models_of(ledger),
    lambda ledger: ledger.started.problem.name,
    lambda ledger: ledger.spec.name or "",
    _origin_of,
)


def _labels_for(ledgers: Sequence[Ledger]) -> list[str]:
    traits = [trait for trait in _TRAITS if len(set(map(trait, ledgers))) > 1]
    labels = [", ".join(filter(None, [each.spec.search, *(trait(each) for trait in traits)])) for each in ledgers]
    return [
        f"{label} ({ledger.started.ref.partition('/')[0]})" if labels.count(label) > 1 else label
        for label, ledger in zip(labels, ledgers, strict=True)
    ]


def _bests_of(group: Sequence[Ledger]) -> list[float]:
    """One for each seed, since searches with the same seed may make the very same choices.

    There are none if any of the searches has no score, since a mean of the rest would flatter them.
    """
    by_seed: dict[int | None, list[float]] = {}
    for ledger in group:
        if not ledger.population.history:
            return []
        by_seed.setdefault(ledger.spec.seed, []).append(ledger.population.history[-1].score)
    return [statistics.fmean(scores) for scores in by_seed.values()]


def _group(members: Sequence[Ledger], label: str, leaders: Sequence[Ledger], origins: Mapping[str, Ledger]) -> Group:
    bests = _bests_of(members)
    best = statistics.fmean(bests) if bests else None
    interval = None
    if best is not None and len(bests) > 1:
        interval = best - margin(bests), best + margin(bests)
    spenders = [stage for ledger in members for stage in _with_origins(ledger, origins)]
    costs = [ledger.spend.cost_usd for ledger in spenders]
    return Group(
        label=label,
        refs=tuple(ledger.started.ref for ledger in members),
        best=best,
        interval=interval,
        standing=Standing.BEST if members is leaders else _standing(members, leaders),
        calls=sum(ledger.calls for ledger in spenders) / len(members),
        cost_usd=None if None in costs else sum(cost or 0 for cost in costs) / len(members),
        seconds=sum(ledger.spend.seconds for ledger in spenders) / len(members),
        curves=tuple(ledger.curve() for ledger in members),
    )


def _standing(members: Sequence[Ledger], leaders: Sequence[Ledger]) -> Standing:
    """Welch's test, two-sided at 5%."""
    ours, theirs = _bests_of(members), _bests_of(leaders)
    if len(ours) < 2 or len(theirs) < 2:
        return Standing.UNKNOWN
    difference = abs(statistics.fmean(ours) - statistics.fmean(theirs))
    errors = [statistics.stdev(scores) / math.sqrt(len(scores)) for scores in (ours, theirs)]
    error = math.hypot(*errors)
    if not error:
        return Standing.WORSE if difference else Standing.NOISE
    weights = [(part / error) ** 4 / (len(scores) - 1) for part, scores in zip(errors, (ours, theirs), strict=True)]
    return Standing.WORSE if difference > t_quantile(int(1 / sum(weights))) * error else Standing.NOISE
