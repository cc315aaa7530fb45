"""Compares searches: groups those that differ only in their seed, and says which differences are more than noise."""

import math
import statistics
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from skyd_daemon.judge.speedup import margin, t_quantile
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol.comparisons import Comparison, Group, Standing
from skyd_protocol.errors import InvalidParams

# What may set a group apart, in the order in which its label has them. The algorithm is always there.
_TRAITS: tuple[Callable[[Ledger], str], ...] = (
    lambda ledger: ledger.spec.command.name if ledger.spec.command else _models_of(ledger),
    lambda ledger: ledger.started.problem.name,
    lambda ledger: ledger.spec.name or "",
    lambda ledger: f"from {ledger.spec.origin.ref.partition('/')[0]}" if ledger.spec.origin else "",
)


def compare(ledgers: Sequence[Ledger]) -> Comparison:
    problem = ledgers[0].started.problem
    alike: dict[bytes, list[Ledger]] = {}
    for ledger in ledgers:
        other = ledger.started.problem
        if (other.metric, other.higher_is_better) != (problem.metric, problem.higher_is_better):
            refs = f"{ledgers[0].started.ref} and {ledger.started.ref}"
            raise InvalidParams(f"{refs} do not have the same metric, so their scores do not compare.")
        alike.setdefault(_all_but_the_seed(ledger), []).append(ledger)

    sign = 1 if problem.higher_is_better else -1
    ranked = sorted(alike.values(), key=lambda group: -sign * statistics.fmean(_bests_of(group) or [-sign * math.inf]))
    labels = _labels_for([group[0] for group in ranked])
    groups = [_group(members, label, ranked[0]) for members, label in zip(ranked, labels, strict=True)]

    notes = []
    if any(ledger.started.problem.files != problem.files for ledger in ledgers):
        notes.append("They were not all scored by the same evaluator. `skyd rescore` brings a search up to date.")
    if unfinished := [ledger.started.ref for ledger in ledgers if not ledger.state.settled]:
        notes.append(f"Still running: {', '.join(unfinished)}.")
    return Comparison(problem.metric, problem.higher_is_better, tuple(groups), tuple(notes))


def _all_but_the_seed(ledger: Ledger) -> bytes:
    spec = replace(ledger.spec, seed=0, output_dir=None, tags=())
    return msgspec.json.encode([spec, ledger.started.definition, ledger.started.problem.files], order="sorted")


def _models_of(ledger: Ledger) -> str:
    return ", ".join(model.name for model in ledger.spec.models) or "offline"


def _labels_for(ledgers: Sequence[Ledger]) -> list[str]:
    traits = [trait for trait in _TRAITS if len(set(map(trait, ledgers))) > 1]
    labels = [", ".join(filter(None, [each.spec.search, *(trait(each) for trait in traits)])) for each in ledgers]
    return [
        f"{label} ({ledger.started.ref.partition('/')[0]})" if labels.count(label) > 1 else label
        for label, ledger in zip(labels, ledgers, strict=True)
    ]


def _bests_of(group: Sequence[Ledger]) -> list[float]:
    """There are none if any of the searches has no score, since a mean of the rest would flatter them."""
    if not all(ledger.population.history for ledger in group):
        return []
    return [ledger.population.history[-1].score for ledger in group]


def _group(members: Sequence[Ledger], label: str, leaders: Sequence[Ledger]) -> Group:
    bests, costs = _bests_of(members), [ledger.spend.cost_usd for ledger in members]
    best = statistics.fmean(bests) if bests else None
    interval = None
    if best is not None and _has_several_seeds(members):
        interval = best - margin(bests), best + margin(bests)
    return Group(
        label=label,
        refs=tuple(ledger.started.ref for ledger in members),
        best=best,
        interval=interval,
        standing=Standing.BEST if members is leaders else _standing(members, leaders),
        calls=statistics.fmean(ledger.calls for ledger in members),
        cost_usd=None if None in costs else statistics.fmean(cost or 0 for cost in costs),
        seconds=statistics.fmean(ledger.spend.seconds for ledger in members),
        curves=tuple(ledger.curve() for ledger in members),
    )


def _has_several_seeds(group: Sequence[Ledger]) -> bool:
    """Searches with one seed may make the very same choices, and then show nothing of the noise."""
    return len({ledger.spec.seed for ledger in group}) > 1


def _standing(members: Sequence[Ledger], leaders: Sequence[Ledger]) -> Standing:
    """Welch's test, two-sided at 5%."""
    ours, theirs = _bests_of(members), _bests_of(leaders)
    if not (ours and theirs and _has_several_seeds(members) and _has_several_seeds(leaders)):
        return Standing.UNKNOWN
    difference = abs(statistics.fmean(ours) - statistics.fmean(theirs))
    errors = [statistics.stdev(scores) / math.sqrt(len(scores)) for scores in (ours, theirs)]
    error = math.hypot(*errors)
    if not error:
        return Standing.WORSE if difference else Standing.NOISE
    weights = [(part / error) ** 4 / (len(scores) - 1) for part, scores in zip(errors, (ours, theirs), strict=True)]
    return Standing.WORSE if difference > t_quantile(int(1 / sum(weights))) * error else Standing.NOISE
