"""Makes values of different types meet in an example. A shortcut is often right for each type alone, and wrong then."""

import ast
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import paths, recipes
from skyd_daemon.judge.worker.inputs.parameters import parameters_of
from skyd_daemon.judge.worker.inputs.recipes import Arguments, Recipe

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
_POSITIONS_IN_A_RECORD = {"dict": 2, "with": 2, "tuple": 1}
_MOST_STARTS = 8
_COUNT = 80
_COUNT_IF_COSTLY = 20
_MOST_REPLACED = 3


def draw_mixed_types(request: worker_api.DrawMixedTypes) -> list[str]:
    if request.space.is_real_only:
        return []
    parameters = parameters_of(request.space)
    small = parameters.small_examples
    if not small:
        return []
    inputs = [*_with_tested_types(request, small), *_with_equal_numbers(parameters.examples, small)]
    return list(dict.fromkeys(json.dumps(arguments) for arguments in inputs if parameters.admit(arguments)))


def _with_tested_types(request: worker_api.DrawMixedTypes, examples: list[Arguments]) -> Iterator[Arguments]:
    """Put in values of the types that only the rewrite tests for."""
    tests = _type_tests(request.rewrite)
    if not tests:  # as for most rewrites, so the code around the original need not be parsed
        return
    old_tests = _type_tests(request.original) | _type_tests(request.space.context)
    tested = {name for test, names in tests.items() if test not in old_tests for name in names}
    values = [value for name in sorted(tested) for value in _VALUES[name]]
    if not values:
        return
    rng = random.Random(request.seed)
    for arguments in rng.choices(examples, k=_COUNT_IF_COSTLY if request.space.has_costly_calls else _COUNT):
        scalars = [part for part in paths.parts(arguments) if _is_scalar(part.value)]
        for part in rng.sample(scalars, min(len(scalars), rng.randint(1, _MOST_REPLACED))):
            arguments = paths.replaced(arguments, part.path, rng.choice(values))
        yield arguments


def _with_equal_numbers(examples: list[Arguments], starts: list[Arguments]) -> Iterator[Arguments]:
    """Where the examples have two of integers, floats and texts, put 3 beside 3.0. A set takes those for one."""
    seen = {(_place_of(example, path), type(value)) for example in examples for path, value in paths.parts(example)}
    type_counts = Counter(place for place, kind in seen if kind in (int, float, str))
    mixed = {place for place, count in type_counts.items() if count > 1}
    for start in starts[:_MOST_STARTS]:
        by_place = defaultdict(list)
        for path, _ in paths.parts(start):
            by_place[_place_of(start, path)].append(path)
        for first, second, *_ in (alike for place, alike in by_place.items() if place in mixed and len(alike) > 1):
            yield paths.replaced(paths.replaced(start, first, 3), second, 3.0)


def _place_of(arguments: Arguments, path: paths.Path) -> paths.Path:
    """The path without its positions in lists. The cells of a column have one place, and a record's fields several."""
    index, _, *steps = path
    place: list[int | str] = [arguments[int(index)][0]]
    positions_to_keep = 0
    for step in steps:
        if isinstance(step, str):
            place.append(step)
            positions_to_keep = _POSITIONS_IN_A_RECORD.get(step, 0)
        elif positions_to_keep:
            place.append(step)
            positions_to_keep -= 1
    return tuple(place)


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
        if names := _types_tested_by(node):
            tests[ast.unparse(node)] = names
    return tests


def _types_tested_by(node: ast.AST) -> set[str]:
    match node:
        case ast.Call(ast.Name("isinstance" | "issubclass"), [_, classes]) | ast.MatchClass(classes):
            return _types_named(classes)
        case ast.Compare(left, _, others):
            return {name for operand in (left, *others) for name in _types_named(operand)}
    return set()


def _types_named(node: ast.expr) -> set[str]:
    match node:
        case ast.Name(name) if name in _VALUES:
            return {name}
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return {name for item in items for name in _types_named(item)}
        case ast.BinOp(left, ast.BitOr(), right):
            return _types_named(left) | _types_named(right)
    return set()
