"""Mixes values of the types that a rewrite newly tests for into the examples.

A shortcut by type is often right for each type alone, and wrong where two meet in one input.
"""

import ast
import json
import random

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.parameters import parameters_of
from skyd_daemon.judge.worker.inputs.recipes import Recipe

_VALUES: dict[str, tuple[Recipe, ...]] = {
    "bool": (True, False),
    "int": (3, True),
    "float": (2.5, 3.0),
    "str": ("a", "3"),
    "bytes": ({"bytes": "a"}, {"bytes": "3"}),
    "list": ([3, 1], []),
    "tuple": ({"tuple": [3, 1]},),
    "dict": ({"dict": [["a", 3]]},),
    "set": ({"set": [3]},),
}
_COUNT = 80
_COUNT_IF_COSTLY = 20
_MOST_REPLACED = 3
_LONGEST_EXAMPLE = 2000


def draw_mixed_types(request: worker_api.DrawMixedTypes) -> list[str]:
    old_tests = _type_tests(request.original) | _type_tests(request.space.context)
    tested = {name for test, names in _type_tests(request.rewrite).items() if test not in old_tests for name in names}
    if request.space.is_real_only or not tested:
        return []
    parameters = parameters_of(request.space)
    examples = [example for example in parameters.examples if len(json.dumps(example)) < _LONGEST_EXAMPLE]
    if not examples:
        return []

    rng = random.Random(request.seed)
    values = [value for name in sorted(tested) for value in _VALUES[name]]
    inputs = []
    for arguments in rng.choices(examples, k=_COUNT_IF_COSTLY if request.space.has_costly_calls else _COUNT):
        scalars = [part for part in paths.parts(arguments) if _is_scalar(part.value)]
        for part in rng.sample(scalars, min(len(scalars), rng.randint(1, _MOST_REPLACED))):
            arguments = paths.replaced(arguments, part.path, rng.choice(values))
        inputs.append(arguments)
    return list(dict.fromkeys(json.dumps(arguments) for arguments in inputs if parameters.admit(arguments)))


def _is_scalar(value: Recipe) -> bool:
    return isinstance(value, int | float | str) or recipes.tag_of(value) == "bytes"


def _type_tests(source: str) -> dict[str, set[str]]:
    """The text of each test in the code that may be of a value's type, with the types that it names."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # it is for a later Python than ours
        return {}
    tests = {}
    for node in nodes:
        match node:
            case ast.Call(ast.Name("isinstance" | "issubclass"), [_, classes]) | ast.MatchClass(classes):
                tests[ast.unparse(node)] = _types_named(classes)
            case ast.Compare(left, _, others):
                tests[ast.unparse(node)] = {name for operand in (left, *others) for name in _types_named(operand)}
    return tests


def _types_named(node: ast.expr) -> set[str]:
    match node:
        case ast.Name(name) if name in _VALUES:
            return {name}
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return {name for item in items for name in _types_named(item)}
        case ast.BinOp(left, ast.BitOr(), right):
            return _types_named(left) | _types_named(right)
    return set()
