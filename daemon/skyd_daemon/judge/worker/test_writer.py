"""Writes the pytest file that pins a function's behaviour.

It takes two steps. `draft` writes the top of the file and the arguments of each case. The runner then tries those on
the original (see `runner/function/record_expected.py`), and `write` completes the file with what they did.
"""

import ast
import base64
import json
import re

from skyd_daemon.judge.worker import float_scale
from skyd_daemon.judge.worker.bundle import bundle
from skyd_daemon.judge.worker.inputs import paths, shapes
from skyd_daemon.judge.worker.inputs.render import PythonWriter
from skyd_daemon.judge.worker.inputs.shapes import Field, Role
from skyd_daemon.judge.worker_api import DraftTest, TestDraft, WriteTest
from skyd_daemon.runner.wire import attributes
from skyd_protocol.errors import Refused

_LONGEST_RECIPE = 4000
_LONGEST_BEHAVIOUR = 6000

_PRELUDE_MODULE = "skyd_daemon.runner.function.test_prelude"
_IMPORTS_OF_TEMPLATES = ("importlib", "math", "pathlib", "sys")

# `skyd export` knows its own files by the words "Pins what", and overwrites no others.
_HEAD = '''\
"""Pins what {name} does on the inputs that skyd checked. Written by `skyd export --test`; it needs only pytest.

The cases and the test are at the end. Before them is a copy of the code with which skyd compares values. It writes a
value as a tree: a number or a string stands for itself, and any other value is `[form, type name, parts]`.
"""

{prelude}


# The function under test.

sys.addaudithook(GUARD.on_audit_event)

# So that the module is found from anywhere in its project, installed or not.
for folder in (pathlib.Path.cwd(), *pathlib.Path(__file__).resolve().parents):
    if (folder / {file!r}).is_file():
        sys.path.insert(0, str(folder / {import_root!r}))
        break

{imports}
under_test = importlib.import_module({module!r})

STATE = {{name: under_test if name in vars(under_test) else {owner} for name in {state}}}


def call(**arguments):
    return {call}
'''
_TAIL = """

import pytest  # noqa: E402

# Each case has its arguments, what the call does, and the least difference between floats that counts.
CASES = [
{cases}
]


@pytest.mark.parametrize(("arguments", "pinned", "floor"), CASES, ids=range(len(CASES)))
def test_{test}_behaves_as_it_did(arguments, pinned, floor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    differences = differences_from(pinned, call, arguments(), STATE, FloatTolerance({tolerance!r}, floor))
    assert not differences, "\\n".join(differences)
"""
# `problems.masked.without_secret_cases` relies on each case being one line that starts like this.
_CASE = "    (lambda: {arguments}, {behaviour}, {floor:.1g}),"


def draft(request: DraftTest) -> TestDraft:
    """Write the top of the test and its arguments. Inputs that only skyd can build, and very long ones, are omitted."""
    space = request.space
    writer = PythonWriter(exact=True)
    cases = {}
    for recipe in filter(_stands_alone, request.recipes):
        pairs = [f"{name!r}: {writer.of(value)}" for name, value in json.loads(recipe)]
        cases[recipe] = "{" + ", ".join(pairs) + "}"

    modules = sorted(filter(_can_be_imported, writer.modules))
    *classes, _ = space.name.split(".")
    head = _HEAD.format(
        name=space.name,
        prelude=prelude(),
        file=request.file,
        import_root=request.import_root,
        imports="".join(f"import {module}  # noqa: E402\n" for module in modules),
        module=request.module,
        state=list(request.state),
        owner=".".join(["under_test", *classes]),
        call=_call_expression(space.name, shapes.read_parameters(space.parameters)),
    )
    return TestDraft(head, list(cases), list(cases.values()))


def prelude() -> str:
    """Return the source of the code that every exported test starts with."""
    return bundle(_PRELUDE_MODULE, _IMPORTS_OF_TEMPLATES)


def write(request: WriteTest) -> str:
    """Return the whole test. Cases with no steady behaviour, or a very long one, are left out."""
    space, drafted = request.space, request.draft
    rows = []
    for recipe, arguments, behaviour in zip(drafted.recipes, drafted.cases, request.behaviours, strict=True):
        if behaviour is None or len(behaviour) >= _LONGEST_BEHAVIOUR:
            continue
        expression = _QualifyNonFinite().visit(ast.parse(behaviour, mode="eval"))
        floor = float_scale.tolerance_for(space, recipe).floor if _holds_float(expression) else 0
        rows.append(_CASE.format(arguments=arguments, behaviour=ast.unparse(expression), floor=floor))
    if not rows:
        raise Refused(f"No input of {space.name} can be written into a test that stands alone and always passes.")

    test_name = re.sub(r"\W+", "_", space.name).strip("_").lower()
    return drafted.head + _TAIL.format(cases="\n".join(rows), test=test_name, tolerance=space.tolerance)


class _QualifyNonFinite(ast.NodeTransformer):
    """Turns the bare `inf` and `nan` of a repr into `math.inf` and `math.nan`."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Attribute(ast.Name("math"), node.id)


def _holds_float(expression: ast.AST) -> bool:
    return any(isinstance(node, ast.Constant) and type(node.value) is float for node in ast.walk(expression))


def _can_be_imported(module: str) -> bool:
    """A module is named after its file, and an import statement cannot hold every such name."""
    return all(part.isidentifier() for part in module.split("."))


def _stands_alone(recipe: str) -> bool:
    """Return whether an input is short, and can be built without skyd."""
    if len(recipe) >= _LONGEST_RECIPE:
        return False
    for _, value in paths.parts(json.loads(recipe)):
        # A recipe with "shown" has no Python source. Of those, a test can load only a pickle with no bytecode.
        has_no_source = isinstance(value, dict) and "shown" in value
        if has_no_source and ("pickle" not in value or b"marshal" in base64.b64decode(value["pickle"])):
            return False
    return True


def _call_expression(name: str, parameters: list[Field]) -> str:
    """Return source that calls the function with the dict `arguments`, passing each as its parameter requires."""
    path = attributes(name)
    functions = {Role.GETTER: "getattr", Role.SETTER: "setattr", Role.DELETER: "delattr"}
    if parameters and parameters[0].role in functions:
        instance, *value = (f"arguments[{parameter.name!r}]" for parameter in parameters)
        return f"{functions[parameters[0].role]}({', '.join([instance, repr(path[-1]), *value])})"

    name_by_role = {parameter.role: parameter.name for parameter in parameters}
    positional_roles = [Role.SELF, Role.POSITIONAL_ONLY]
    if Role.VAR_POSITIONAL in name_by_role:
        positional_roles.append(Role.POSITIONAL_OR_KEYWORD)
    positional = [parameter.name for parameter in parameters if parameter.role in positional_roles]

    passed = []
    if positional:
        passed.append(f"*[arguments.pop(name) for name in {positional} if name in arguments]")
    if Role.VAR_POSITIONAL in name_by_role:
        passed.append(f"*arguments.pop({name_by_role[Role.VAR_POSITIONAL]!r}, ())")
    if Role.VAR_KEYWORD in name_by_role:
        passed.append(f"**arguments.pop({name_by_role[Role.VAR_KEYWORD]!r}, {{}})")
    passed.append("**arguments")
    return f"under_test.{'.'.join(path)}({', '.join(passed)})"
