"""Lists simple conditions that a caller might promise, so that one can be offered as an assumption."""

import json

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import recipes
from skyd_daemon.judge.worker.inputs.recipes import Recipe

_FOR_NUMBERS = ("{0} >= 0", "math.isfinite({0})", "{0} > 0")
_FOR_ITEMS = ("all(item >= 0 for item in {0})", "all(map(math.isfinite, {0}))")
_FOR_LISTS = ("{0} == sorted({0})", "len(set({0})) == len({0})")
_FOR_OTHER_SEQUENCES = ("list({0}) == sorted({0})",)


def list_conditions(request: worker_api.ListConditions) -> list[str]:
    conditions = []
    for name, value in json.loads(request.recipe):
        if name.startswith("*"):
            continue
        conditions += _conditions_on(name, value)
        if recipes.tag_of(value) in ("new", "object"):
            for attribute, part in value["with"]:
                conditions += [] if attribute.startswith("_") else _conditions_on(f"{name}.{attribute}", part)
    return conditions


def _conditions_on(expression: str, value: Recipe) -> list[str]:
    tag = recipes.tag_of(value)
    templates: list[str] = []
    if recipes.is_number(value):
        templates += _FOR_NUMBERS
    if isinstance(value, str) or (recipes.is_collection(value) and tag != "iter"):
        templates.append("len({0}) > 0")
    if tag in ("list", "tuple", "set", "array"):
        templates += _FOR_ITEMS
    if tag == "list":
        templates += _FOR_LISTS
    if tag in ("tuple", "array"):
        templates += _FOR_OTHER_SEQUENCES
    return [template.format(expression) for template in templates]
