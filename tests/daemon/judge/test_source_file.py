"""The runner finds what it needs in a file without parsing all of it."""

import ast
import subprocess

import pytest

from skyd_daemon.runner.bootstrap import PREAMBLE
from skyd_daemon.runner.effects.constants import Constant
from skyd_daemon.runner.function.definitions import definitions, place_of, place_of_code
from skyd_daemon.runner.function.source_file import SourceFile
from tests.support.installed import python

TEXT = '''\
import os.path
from . import sibling
TEMPLATE = """
def not_a_function():
@nor_a_decorator
"""
@staticmethod
@staticmethod
def decorated(key=lambda x: x) -> None:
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


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_the_oldest_and_newest_python_find_the_same_functions(version):
    script = f"""{PREAMBLE}
from skyd_runner.function.source_file import SourceFile
file = SourceFile({TEXT!r}, "file.py")
print(*[name for name, code in file.functions if file.tree_around([code.co_firstlineno]).body])
"""
    found = subprocess.run([python(version), "-B", "-c", script], capture_output=True, text=True, check=True)
    assert found.stdout.split() == [name for name, _ in definitions(ast.parse(TEXT))]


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
