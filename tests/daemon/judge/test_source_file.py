"""The runner finds what it needs in a file without parsing all of it."""

import ast

import pytest

from skyd_daemon.runner.effects.constants import Constant
from skyd_daemon.runner.function.definitions import definitions, place_of, place_of_code
from skyd_daemon.runner.function.source_file import SourceFile

TEXT = '''\
import os.path
from . import sibling
TEMPLATE = """
def not_a_function():
@nor_a_decorator
"""
@staticmethod
@staticmethod
def decorated(key=lambda x: x):
    import json
    def nested(): ...
STEPS = [lambda x: (
    x + 1
)]
try:
    from fast import guarded
except ImportError:
    def guarded(): ...
@staticmethod
class Outer:
    class Inner:
        async def method(self): ...
def last(): ...'''


def test_each_function_is_found_as_in_the_whole_tree():
    file = SourceFile(TEXT, "file.py")
    whole = dict(definitions(ast.parse(TEXT)))
    assert {name: place_of_code(code) for name, code in file.functions} == {
        name: place_of(node) for name, node in whole.items()
    }
    for name, code in file.functions:
        found = dict(definitions(file.tree_around([code.co_firstlineno])))
        assert ast.dump(found[name], include_attributes=True) == ast.dump(whole[name], include_attributes=True)


def test_unrelated_definitions_are_not_parsed():
    tree = SourceFile(TEXT, "file.py").tree_around([TEXT.count("\n") + 1])
    assert [name for name, _ in definitions(tree)] == ["last"]


def test_absolute_imports_and_whole_lambdas_are_listed():
    file = SourceFile(TEXT, "file.py")
    assert file.imported_modules() == {"os.path", "json", "fast"}
    assert "x + 1" in file.lambdas[-1][0]


@pytest.mark.parametrize(
    "change",
    ["f.memo = {}", "f.__defaults__ = (True,)", "f.__kwdefaults__['b'] = 2.0", "f.__kwdefaults__ = None", "f = len"],
)
def test_a_plain_function_is_constant_until_anything_that_it_holds_changes(change):
    scope = {}
    exec("def f(a=1, *, b=2): ...", scope)
    constant = Constant.of(scope["f"])
    assert constant.is_still(scope["f"])
    exec(change, scope)
    assert not constant.is_still(scope["f"])


@pytest.mark.parametrize(
    "value",
    ["[]", "(1, [])", "lambda memo={}: 0", "lambda *, memo=[]: 0", "(lambda n: lambda: n)(0)", "classmethod([])"],
)
def test_a_value_that_can_change_in_place_is_no_constant(value):
    assert Constant.of(eval(value)) is None
