"""Writes the pytest file that pins a function's behaviour, around what the runner finds its cases to do."""

import ast
import base64
import json
import re
from importlib import resources

from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.render import PythonWriter
from skyd_daemon.judge.worker.inputs.shapes import Field
from skyd_daemon.judge.worker.tolerance import FloatTolerance
from skyd_daemon.judge.worker_api import DraftTest, TestDraft, WriteTest
from skyd_daemon.runner.wire import attributes
from skyd_protocol.errors import Refused

_LONGEST_CASE = 4000

_HEAD = '''\
"""Pins what {name} does on the inputs that skyd checked. Written by `skyd export --test`; it needs only pytest."""

{helpers}

# So that the module is found from anywhere in its project, installed or not.
for folder in (Path.cwd(), *Path(__file__).resolve().parents):
    if (folder / {file!r}).is_file():
        sys.path.insert(0, str(folder / {base!r}))
        break

{imports}
under_test = importlib.import_module({module!r})

STATE = {{name: under_test if name in vars(under_test) else {owner} for name in {state}}}


def call(**arguments):
    {calling}
'''
_TAIL = """

import pytest  # noqa: E402

# Each case has its arguments, what the call does, and the least difference between floats that counts.
CASES = [
{cases}
]


@pytest.mark.parametrize(("arguments", "expected", "floor"), CASES, ids=range(len(CASES)))
def test_{test}_behaves_as_it_did(arguments, expected, floor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = behaviour(call, arguments(), STATE)
    assert same(found, expected, {tolerance!r}, floor), f"{{found}} is not {{expected}}"
"""


def draft(call: DraftTest) -> TestDraft:
    """Inputs that only skyd can build, and very long ones, are left out."""
    modules: set[str] = set()
    cases = {}
    for recipe in filter(_stands_alone, call.recipes):
        pairs = [f"{name!r}: {PythonWriter(modules).of(value)}" for name, value in json.loads(recipe)]
        cases[recipe] = "{" + ", ".join(pairs) + "}"
    helpers = (
        (resources.files("skyd_daemon.runner.function") / "test_prelude.py").read_text("utf-8").partition('"""\n\n')[2]
    )
    helpers = helpers.replace("import inspect\n", "import importlib\nimport inspect\n")
    helpers = helpers.replace("from typing import Any\n", "from pathlib import Path\nfrom typing import Any\n")
    owner = ".".join(["under_test", *call.space.name.split(".")[:-1]])
    head = _HEAD.format(
        name=call.space.name,
        helpers=helpers,
        file=call.file,
        base=call.base,
        imports="".join(_import(each) for each in sorted(modules)),
        module=call.module,
        state=list(call.state),
        owner=owner,
        calling=_calling(call.space.name, shapes.read_parameters(call.space.parameters)),
    )
    return TestDraft(head, list(cases), list(cases.values()))


def write(call: WriteTest) -> str:
    rows = []
    for recipe, case, behaviour in zip(call.draft.recipes, call.draft.cases, call.behaviours, strict=True):
        if behaviour and len(behaviour) < _LONGEST_CASE:
            tree = _Finite().visit(ast.parse(behaviour, mode="eval"))
            floats = [
                each.value for each in ast.walk(tree) if isinstance(each, ast.Constant) and type(each.value) is float
            ]
            floor = FloatTolerance.on(call.space, recipe).floor if floats else 0
            rows.append(f"    (lambda: {case}, {ast.unparse(tree)}, {floor:.1g}),")
    test = re.sub(r"\W+", "_", call.space.name).strip("_").lower()
    if not rows:
        raise Refused(f"No input of {call.space.name} can be written into a test that stands alone and always passes.")
    return call.draft.head + _TAIL.format(cases="\n".join(rows), test=test, tolerance=call.space.tolerance)


class _Finite(ast.NodeTransformer):
    """The repr of a float that is not finite is a bare name."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Attribute(ast.Name("math"), node.id)


def _import(module: str) -> str:
    """A file's name may be none that an import statement can hold."""
    return f"import {module}  # noqa: E402\n" if all(map(str.isidentifier, module.split("."))) else ""


def _stands_alone(recipe: str) -> bool:
    odd = [each for _, each in paths.places(json.loads(recipe)) if isinstance(each, dict) and "shown" in each]
    return len(recipe) < _LONGEST_CASE and all(
        "pickle" in each and b"skyd_runner" not in base64.b64decode(each["pickle"]) for each in odd
    )


def _calling(name: str, fields: list[Field]) -> str:
    """The body of a function that takes the arguments by parameter, and passes each as its parameter must get it."""
    *classes, short = attributes(name)
    if fields and fields[0].role == "property":
        return f"return arguments[{fields[0].name!r}].{short}"
    roles = {each.role: each.name for each in fields}
    by_place = ("self", "positional_only", *(["positional_or_keyword"] if "var_positional" in roles else []))
    ordered = [each.name for each in fields if each.role in by_place]
    passed = [f"*[arguments.pop(name) for name in {ordered} if name in arguments]"] if ordered else []
    passed += [f"*arguments.pop({roles['var_positional']!r}, ())"] if "var_positional" in roles else []
    passed += [f"**arguments.pop({roles['var_keyword']!r}, {{}})"] if "var_keyword" in roles else []
    return f"return {'.'.join(['under_test', *classes, short])}({', '.join([*passed, '**arguments'])})"
