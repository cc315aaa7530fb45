"""Learns what the original demands of its collections, such as that a list is sorted, and makes inputs that comply.

A small random list is often sorted by luck, and a large one never. So the small inputs show the demand: the original
returns on those that keep a rule, and raises on those that break it. A rule is about a *column*, which is the value at
one place in each of a collection's items: the item itself, or one of its fields.

To learn another rule, add it to `Rule`, and its test and its repair to `_RULES`.
"""

import itertools
import json
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.paths import Path
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe
from skyd_daemon.judge.worker_api import Precondition, Rule

_FEWEST_WITNESSES = 3
# An input that breaks a rule may still return, as when another argument is empty, but this many times as seldom.
_LEAST_CONTRAST = 4
_MOST_COLUMNS = 8
_MOST_PRECONDITIONS = 6

_Column = list[Any]
"""All numbers, or all texts."""


class _Trial(NamedTuple):
    arguments: Arguments
    has_returned: bool


def learn(request: worker_api.LearnPreconditions) -> tuple[Precondition, ...]:
    """Take the rule that best tells the two kinds of input apart, and go on among the inputs that keep it."""
    trials = [_Trial(json.loads(recipe), True) for recipe in request.returning]
    candidates = list(dict.fromkeys(found for trial in trials for found in _possible_preconditions(trial.arguments)))
    trials += [_Trial(json.loads(recipe), False) for recipe in request.raising]

    learnt: list[Precondition] = []
    while candidates and len(learnt) < _MOST_PRECONDITIONS:
        explained, best = max(
            ((_raises_explained(each, trials), each) for each in candidates), key=lambda pair: pair[0]
        )
        if not explained:
            break
        learnt.append(best)
        candidates.remove(best)
        trials = [trial for trial in trials if _keeps(trial.arguments, best) is not False]
    # A later repair must not undo an earlier one.
    return tuple(sorted(learnt, key=lambda precondition: list(Rule).index(precondition.rule)))


def complying(arguments: Arguments, preconditions: Sequence[Precondition]) -> Arguments:
    """Return the input, changed as little as the preconditions need. Its collections keep their lengths."""
    for precondition in preconditions:
        found = _find(arguments, precondition)
        if found is None:
            continue
        part, column = found
        rule = _RULES[precondition.rule]
        if rule.holds(column) is False:
            items = rule.repair(recipes.contents(part.value), column, precondition.column)
            arguments = paths.replaced(arguments, part.path, recipes.refilled(part.value, items))
    return arguments


def _possible_preconditions(arguments: Arguments) -> Iterator[Precondition]:
    for path, collection in paths.outermost(arguments):
        if not recipes.is_collection(collection) or not recipes.contents(collection):
            continue
        parameter = arguments[int(path[0])][0]
        fields = paths.parts([["item", recipes.contents(collection)[0]]])
        columns = [field.path[2:] for field in fields if recipes.is_number(field.value) or isinstance(field.value, str)]
        for column, rule in itertools.product(columns[:_MOST_COLUMNS], Rule):
            yield Precondition(parameter, path[2:], column, rule)


def _raises_explained(precondition: Precondition, trials: list[_Trial]) -> int:
    """How many of the inputs that raise break it, or 0 if it is not what the original demands."""
    returns: dict[bool | None, list[bool]] = {True: [], False: [], None: []}
    for trial in trials:
        returns[_keeps(trial.arguments, precondition)].append(trial.has_returned)
    keeping, breaking = returns[True], returns[False]
    if sum(keeping) < _FEWEST_WITNESSES or len(breaking) < _FEWEST_WITNESSES:
        return 0
    if statistics.fmean(breaking) * _LEAST_CONTRAST > statistics.fmean(keeping):
        return 0
    return breaking.count(False)


def _keeps(arguments: Arguments, precondition: Precondition) -> bool | None:
    """None if the input says nothing about it, as a list of one item says nothing about order."""
    found = _find(arguments, precondition)
    return _RULES[precondition.rule].holds(found[1]) if found else None


def _find(arguments: Arguments, precondition: Precondition) -> tuple[paths.Part, _Column] | None:
    """The collection that a precondition is about, and its column, if the input has them."""
    names = [name for name, _ in arguments]
    if precondition.parameter not in names:
        return None
    path = (names.index(precondition.parameter), 1, *precondition.collection)
    collection = _at(arguments, path)
    if not recipes.is_collection(collection):
        return None
    column = [_at(item, precondition.column) for item in recipes.contents(collection)]
    is_of_one_kind = all(map(recipes.is_number, column)) or all(isinstance(value, str) for value in column)
    return (paths.Part(path, collection), column) if column and is_of_one_kind else None


def _at(recipe: Recipe, path: Path) -> Recipe:
    """The value at the end of a path, or None if the recipe has another form."""
    for step in path:
        is_in_list = isinstance(recipe, list) and isinstance(step, int) and step < len(recipe)
        if not is_in_list and not (isinstance(recipe, dict) and step in recipe):
            return None
        recipe = recipe[step]
    return recipe


def _is_positive(column: _Column) -> bool | None:
    return None if isinstance(column[0], str) else all(value > 0 for value in column)


def _is_distinct(column: _Column) -> bool | None:
    return None if len(column) < 2 else len(set(column)) == len(column)


def _is_ascending(column: _Column) -> bool | None:
    return None if len(set(column)) < 2 else all(left <= right for left, right in itertools.pairwise(column))


def _is_descending(column: _Column) -> bool | None:
    return _is_ascending(column[::-1])


def _made_positive(items: list[Recipe], column: _Column, place: Path) -> list[Recipe]:
    return [
        paths.replaced_within(item, place, abs(value) or type(value)(1))
        for item, value in zip(items, column, strict=True)
    ]


def _made_distinct(items: list[Recipe], column: _Column, place: Path) -> list[Recipe]:
    """A repeated value is replaced by one beyond the greatest."""
    greatest, seen, repaired = max(column), set(), []
    for number, (item, value) in enumerate(zip(items, column, strict=True)):
        unused = f"{greatest}{number}" if isinstance(greatest, str) else greatest + number
        repaired.append(paths.replaced_within(item, place, unused) if value in seen else item)
        seen.add(value)
    return repaired


def _made_ascending(items: list[Recipe], column: _Column, _: Path) -> list[Recipe]:
    """Ties are ordered by the items' values, so that a list of pairs is sorted as a whole too."""

    def key(index: int) -> tuple[Any, list[tuple[Any, str]]]:
        fields = recipes.contents(items[index]) if recipes.is_collection(items[index]) else []
        return column[index], [(field, "") if recipes.is_number(field) else (0, str(field)) for field in fields]

    return [items[index] for index in sorted(range(len(items)), key=key)]


def _made_descending(items: list[Recipe], column: _Column, place: Path) -> list[Recipe]:
    return _made_ascending(items, column, place)[::-1]


class _RuleCode(NamedTuple):
    holds: Callable[[_Column], bool | None]
    repair: Callable[[list[Recipe], _Column, Path], list[Recipe]]


_RULES = {
    Rule.POSITIVE: _RuleCode(_is_positive, _made_positive),
    Rule.DISTINCT: _RuleCode(_is_distinct, _made_distinct),
    Rule.ASCENDING: _RuleCode(_is_ascending, _made_ascending),
    Rule.DESCENDING: _RuleCode(_is_descending, _made_descending),
}
