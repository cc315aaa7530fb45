import argparse
import ast
import asyncio.base_events
import dataclasses
import tarfile
import typing
from pathlib import Path

import pytest

from skyd_protocol.outline import Original, Outline

METHOD = 'class A:\n    @cached\n    def m(self):\n        """Doc."""\n        return (1,\n    2)\n'


def parsed(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            first = min(each.lineno for each in (child, *child.decorator_list))
            if "overload" not in map(ast.unparse, child.decorator_list):
                yield prefix + child.name, first - 1, child.lineno - 1, child.end_lineno - 1
        else:
            yield from parsed(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


@pytest.mark.parametrize("module", [argparse, asyncio.base_events, dataclasses, tarfile, typing])
def test_it_finds_what_pythons_parser_finds(module):
    text = Path(module.__file__).read_text()
    found = [(each.name, each.first, each.header, each.last) for each in Outline(text).functions]
    assert found == list(parsed(ast.parse(text)))


@pytest.mark.parametrize("typed", ["f(1,", "def g(", "x = [", "x = 'a", '"""', ")", "if x", "def f[T](x: T): ..."])
def test_a_function_is_found_below_half_typed_code(typed):
    (function,) = Outline(METHOD).functions
    found = Outline(f"{typed}\n{METHOD}").find(Original(function, 0))
    assert (found.first, found.header, found.text) == (2, 3, function.text)


def test_of_namesakes_it_finds_the_unedited_one_or_else_the_one_in_the_same_place():
    first, second = "def f():\n    return 1\n", "def f():\n    return 2\n"
    original = Original(Outline(first + second).functions[1], 1)
    assert Outline(second + first).find(original).first == 0
    assert Outline(first + second + "    pass\n").find(original).first == 2
    assert Outline("class B:\n    def f():\n        return 2\n").find(original) is None


def test_an_edited_function_is_not_taken_to_have_moved_to_its_twin():
    twin = "def f():\n    return 1\n"
    outline = Outline(twin * 2)
    assert Outline(twin * 2 + "    pass\n").find(Original.within(outline, outline.functions[1])).first == 2
