"""The judge and an exported test must agree on what counts as the same behaviour."""

import ast
import inspect
import json
import os
import re
import sys
import types
from collections import Counter, OrderedDict, deque
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from skyd_daemon.judge.worker import test_writer
from skyd_daemon.judge.worker.differences import first_difference
from skyd_daemon.judge.worker.tree_text import tree_text
from skyd_daemon.runner.effects import audit_events
from skyd_daemon.runner.effects.watcher import no_effects
from skyd_daemon.runner.function.call import Call, make
from skyd_daemon.runner.messages.calls import DEPTH
from skyd_daemon.runner.values import recipes
from skyd_daemon.runner.values.tolerance import FloatTolerance
from skyd_daemon.runner.values.trees import Writer
from skyd_protocol.verdicts import FLOAT_TOLERANCE

NEARLY_ONE = 1 + 1e-6


def failing_after(items):
    yield from items
    raise ValueError


async def yielding_later(items):
    for item in items:
        yield item


# Each version is given the list `[3, 1, 2]`.
SAME = {
    "rounding": (lambda xs: 0.1 + 0.2, lambda xs: 0.3),
    "nan": (lambda xs: float("nan"), lambda xs: -float("nan")),
    "float32 array": (lambda xs: np.float32([1]), lambda xs: np.float32([NEARLY_ONE])),
    "float32 column": (lambda xs: pd.Series([1], dtype="float32"), lambda xs: pd.Series([NEARLY_ONE], dtype="float32")),
    "kind of index": (lambda xs: pd.Series(xs), lambda xs: pd.Series(xs, index=[0, 1, 2])),
    "order of a set": (lambda xs: {0, 8}, lambda xs: {8, 0}),
    "kind of iterator": (lambda xs: (x for x in xs), lambda xs: iter(list(xs))),
    "asynchronous generator": (lambda xs: yielding_later(xs), lambda xs: yielding_later([3, 1, 2])),
    "order of attributes": (lambda xs: types.SimpleNamespace(a=1, b=2), lambda xs: types.SimpleNamespace(b=2, a=1)),
    "message": (lambda xs: int("a"), lambda xs: int("b")),
    "change undone": (lambda xs: None, lambda xs: xs.append(xs.pop())),
}
DIFFERENT = {
    "float64 array": (lambda xs: np.float64([1]), lambda xs: np.float64([NEARLY_ONE])),
    "int or float": (lambda xs: 1, lambda xs: 1.0),
    "int or bool": (lambda xs: [1], lambda xs: [True]),
    "list or tuple": (lambda xs: list(xs), lambda xs: tuple(xs)),
    "order of a dict": (lambda xs: {"a": 1, "b": 2}, lambda xs: {"b": 2, "a": 1}),
    "kind of dict": (lambda xs: Counter(xs), lambda xs: OrderedDict(Counter(xs))),
    "digits of a decimal": (lambda xs: Decimal("1.0"), lambda xs: Decimal("1.00")),
    "repeated hour": (lambda xs: datetime(2020, 11, 1, 1), lambda xs: datetime(2020, 11, 1, 1, fold=1)),
    "time zone": (lambda xs: datetime(2020, 1, 1), lambda xs: datetime(2020, 1, 1, tzinfo=UTC)),
    "limit of a deque": (lambda xs: deque(xs), lambda xs: deque(xs, 5)),
    "argument or copy": (lambda xs: list(xs), lambda xs: xs),
    "shared rows": (lambda xs: [[0], [0]], lambda xs: [[0]] * 2),
    "read-only array": (lambda xs: np.zeros(2), lambda xs: np.broadcast_to(0.0, 2)),
    "dtype of a frame": (lambda xs: pd.DataFrame({"n": xs}), lambda xs: pd.DataFrame({"n": xs}, dtype="int32")),
    "late item": (lambda xs: iter([0] * 1500), lambda xs: iter([0] * 1499 + [1])),
    "items before an error": (lambda xs: failing_after([1]), lambda xs: failing_after([2])),
    "asynchronous items": (lambda xs: yielding_later(xs), lambda xs: yielding_later(xs[:2])),
    "type of exception": (lambda xs: xs[9], lambda xs: int("a")),
    "exception or result": (lambda xs: sys.exit(), lambda xs: None),
    "argument changed": (lambda xs: None, lambda xs: xs.sort()),
    "argument no longer changed": (lambda xs: xs.sort(), lambda xs: None),
}


@pytest.fixture(scope="module")
def exported():
    """The code at the top of an exported test, as a module."""
    module = types.ModuleType("exported")
    exec(test_writer.prelude(), vars(module))
    return module


def observed_by_judge(function):
    folder = types.SimpleNamespace(path="/work-folder")
    target = types.SimpleNamespace(function=function, signature=inspect.signature(function), root="/project")
    vars(target).update(folder=folder, is_original=False, site=None, assumptions=[], private=None)
    call = Call(target, json.dumps([["xs", [3, 1, 2]]]), DEPTH)
    make([call])
    return json.loads(call.report(no_effects).seen)


@pytest.mark.parametrize("name", [*SAME, *DIFFERENT])
def test_the_judge_and_an_exported_test_agree(exported, name):
    original, rewrite = (SAME | DIFFERENT)[name]
    tolerance = FloatTolerance(FLOAT_TOLERANCE, 0)
    by_judge = first_difference(observed_by_judge(original), observed_by_judge(rewrite), tolerance)

    tolerance = exported.FloatTolerance(FLOAT_TOLERANCE, 0)
    pinned = exported.behaviour_to_pin(original, {"xs": [3, 1, 2]}, {})
    by_test = exported.differences_from(pinned, rewrite, {"xs": [3, 1, 2]}, {}, tolerance)

    assert bool(by_judge) == bool(by_test) == (name in DIFFERENT)
    assert not exported.differences_from(pinned, original, {"xs": [3, 1, 2]}, {}, tolerance)


def test_dates_can_be_read_in_a_counterexample():
    tree = Writer(DEPTH).tree([date(2020, 1, 2), datetime(2020, 1, 2, 3, tzinfo=UTC)])
    assert tree_text(tree) == (
        "[datetime.date(2020, 1, 2), datetime('2020-01-02T03:00:00', tzinfo=timezone(datetime.timedelta(0)), fold=0)]"
    )


def test_a_compiled_pattern_can_be_an_argument():
    pattern = re.compile("a+", re.IGNORECASE)
    arguments = json.dumps([["pattern", recipes.recipe_of(pattern)]])
    assert recipes.build(arguments, replay=None, live={}) == {"pattern": pattern}


SIDE_EFFECTS = [
    *audit_events.CHANGED_PATH_ARGUMENTS,
    *sorted(audit_events.PROGRAM_EVENTS | audit_events.SIGNAL_EVENTS | audit_events.NETWORK_EVENTS),
]


@pytest.mark.parametrize(
    ("event", "arguments", "is_refused"),
    [
        *((event, (), event != "socket.__new__") for event in SIDE_EFFECTS),
        ("open", ("out.txt", None, os.O_TRUNC), True),
        ("open", ("out.txt", "r", os.O_RDONLY), False),
        ("open", (os.devnull, "w", os.O_WRONLY), False),
    ],
)
def test_an_exported_test_refuses_the_judges_side_effects_and_pins_no_call_that_had_one(
    exported, event, arguments, is_refused
):
    def function():
        exported.GUARD.on_audit_event(event, arguments)

    assert exported.behaviour_to_pin(function, {}, {}) == (None if is_refused else {"returns": None})


def test_the_modules_in_an_exported_test_need_only_the_standard_library_and_share_no_name():
    tree = ast.parse(test_writer.prelude(), feature_version=(3, 10))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = node.names[0].name if isinstance(node, ast.Import) else node.module
            assert module.partition(".")[0] in sys.stdlib_module_names

    names = Counter()
    for statement in tree.body:
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names[name] += 1
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                names[name] += 1
    assert [name for name, count in names.items() if count > 1] == []
