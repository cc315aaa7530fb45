"""Writes the statements of a reproducer that build an input and make its call."""

import ast
import builtins
import json
import keyword
import re
import sys
import textwrap
from collections.abc import Iterable

from skyd_daemon.judge.reproducer_api import ScriptSetting
from skyd_daemon.judge.worker.inputs import recipes, shapes
from skyd_daemon.judge.worker.inputs.infer import type_of
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker.inputs.render import PythonWriter, written_call
from skyd_daemon.judge.worker.inputs.shapes import Role
from skyd_daemon.judge.worker.reproducers import snippets
from skyd_daemon.judge.worker_api import InputSpace
from skyd_daemon.runner.messages.calls import DEPTH
from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.wire import AGAIN, THEN

_LIBRARIES_NAMED_IN_FULL = {*sys.stdlib_module_names, "numpy", "pandas"}
_ROOT_NAME = re.compile(r"\w+")


class NoSource(Exception):
    """An argument cannot be written without skyd."""


class CallWriter(PythonWriter):
    """Besides the statements that it returns, it collects the `imports` and `definitions` that those need."""

    def __init__(self, space: InputSpace, setting: ScriptSetting, is_at_site: bool) -> None:
        super().__init__(exact=True)
        self.imports: dict[str, None] = {}
        self.definitions: dict[str, None] = {}
        self.live_names: dict[str, None] = {}
        """The parameters whose values it takes from the test's own call."""
        self._space = space
        self._setting = setting
        self._is_at_site = is_at_site
        self._parameters = shapes.read_parameters(space.parameters)
        self._origins = {parameter.name: "" for parameter in self._parameters}
        """The module from which each name of the script comes."""

    def of(self, recipe: Recipe) -> str:
        match recipe:
            case {"is_source": True, "shown": str(source)}:
                return source
            case {"live": str(name)}:
                self.live_names[_root_of(name)] = None
                return name
            case {"joint": data, "part": part}:
                self.definitions[f"shared = {super().of({'pickle': data})}\n"] = None
                return f"shared[{part!r}]"
            case {"deep": layer, "core": core, "times": times}:
                around = self.of(json.loads(layer))
                return f"functools.reduce(lambda inner, _: {around}, range({times}), {self.of(core)})"
            case {"hole": None}:
                return "inner"
            case {"replay": [statements, number, parameter]}:
                return self._from_example(statements, number, parameter)
            case {"object": _}:
                self.definitions[snippets.INSTANCE] = None
        return super().of(recipe)

    def assignments(self, arguments: dict[str, Recipe]) -> list[str]:
        """Give each argument a variable with its parameter's name."""
        lines = []
        for name, recipe in _plain(arguments).items():
            source = self.of(recipe)
            if recipes.tag_of(recipe) == "blank":
                source = f"{source}.__new__({source})"
            if isinstance(recipe, dict) and "pickle" in recipe and not recipe.get("is_source"):
                lines.append(f"# {' '.join(ascii(recipe['shown'])[1:-1].split())}")
            lines += [] if source == name else [f"{name} = {source}"]
        return lines

    def call(self, arguments: dict[str, Recipe], by_variables: bool) -> str:
        """Return the call as an expression. `by_variables` relies on the `assignments`."""
        plain = _plain(arguments)
        texts = {name: name if by_variables else self.of(recipe) for name, recipe in plain.items()}
        receiver = next((field for field in self._parameters[:1] if field.role.is_receiver), None)
        if self._is_at_site and self._setting.is_decorated:
            self.definitions["function = next(filter(inspect.isfunction, gc.get_referrers(frame.f_code)))\n"] = None
            return written_call(self._space, texts, plain, callee="function")
        if receiver is None:
            return written_call(self._space, texts, plain, self._name(f"{self._setting.module}:{self._space.name}"))

        member = self._space.name.rpartition(".")[2]
        if receiver.role is Role.SETTER:
            return f"setattr({texts[receiver.name]}, {member!r}, {texts[self._parameters[-1].name]})"
        if receiver.role is Role.DELETER:
            return f"delattr({texts[receiver.name]}, {member!r})"
        return written_call(self._space, texts, {receiver.name: None} if by_variables else plain)

    def steps(self, arguments: dict[str, Recipe]) -> list[str]:
        """Return the steps that follow the call, which rely on the `assignments`."""
        steps = []
        for template, values in arguments.get(THEN, ()):
            again = self.call(arguments, by_variables=True)
            steps.append(
                template.replace(AGAIN, again) if AGAIN in template else template.format(*map(self.of, values))
            )
        return steps

    def finished(self, call: str, *trees: Tree) -> str:
        """Wrap a call so that it does the work which it puts off. The `trees` are those of its results."""
        is_lazy = bool(trees) and all(isinstance(tree, list) and tree[1] == "iterator" for tree in trees)
        if self._setting.is_async:
            if is_lazy:
                self.definitions["async def items_of(generator):\n    return [item async for item in generator]\n"] = (
                    None
                )
                call = f"items_of({call})"
            # A test may have an event loop running in this thread.
            in_thread = f"concurrent.futures.ThreadPoolExecutor().submit(asyncio.run, {call}).result()"
            return in_thread if self._is_at_site else f"asyncio.run({call})"
        return read_out(call, trees) if is_lazy else call

    def _name(self, full_name: str) -> str:
        module, _, name = full_name.partition(":")
        outermost = name.partition(".")[0]
        if module == "builtins":
            return name
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
            return f"importlib.import_module({module!r}).{name}"
        is_library = module.partition(".")[0] in _LIBRARIES_NAMED_IN_FULL and module != self._setting.module
        if is_library or self._origins.setdefault(outermost, module) != module:
            self.imports[f"import {module}"] = None
            return f"{module}.{name}"
        self.imports[f"from {module} import {outermost}"] = None
        return name

    def _from_example(self, statements: list[str], number: int, parameter: str) -> str:
        """Take an argument's source from the example that gave it, with whatever comes before that in the example."""
        body = [node for statement in statements for node in ast.parse(statement).body]
        *classes, member = self._space.name.split(".")
        wanted = classes[-1] if member == "__init__" else member
        found = [(at, node) for at, statement in enumerate(body) for node in _calls_in(statement, wanted)]
        if number >= len(found):
            raise NoSource
        at, call = found[number]
        source = self._argument_in(call, parameter)
        for name in _unbound_names([*body[:at], source]):
            self._name(f"{self._setting.module}:{name}")
        if body[:at]:
            self.definitions["".join(f"{ast.unparse(statement)}\n" for statement in body[:at])] = None
        return ast.unparse(source)

    def _argument_in(self, call: ast.expr, parameter: str) -> ast.expr:
        callee = call.func if isinstance(call, ast.Call) else call
        given = list(call.args) if isinstance(call, ast.Call) else []
        if self._parameters[0].role.is_receiver:
            given.insert(0, callee.value if isinstance(callee, ast.Attribute) else callee)
        for position, field in enumerate(self._parameters):
            if field.name == parameter and field.role is Role.VAR_POSITIONAL:
                return ast.Tuple(given[position:], ast.Load())
            if field.name == parameter and position < len(given) and field.role is not Role.KEYWORD_ONLY:
                return given[position]
        for passed in call.keywords if isinstance(call, ast.Call) else ():
            if passed.arg == parameter:
                return passed.value
        raise NoSource


def read_out(expression: str, trees: Iterable[Tree]) -> str:
    """Return an expression for the items of an iterator, which may be endless."""
    length = max(len(tree[2]) for tree in trees if isinstance(tree, list))
    return f"list(itertools.islice({expression}, {length}))" if length >= DEPTH // 10 else f"list({expression})"


def rearrangements(arguments: dict[str, Recipe]) -> list[str]:
    """Return the statements that change the arguments between two calls, as the runner does."""
    lines = []
    for name, recipe in _plain(arguments).items():
        if recipes.tag_of(recipe) == "list":
            lines.append(f"{name}.reverse()")
        elif recipes.tag_of(recipe) == "dict" and len({type_of(value) for _, value in recipe["dict"]}) == 1:
            lines.append(f"{name}.update(zip(list({name}), list({name}.values())[::-1]))")
    return lines


def block(heading: str, lines: Iterable[str]) -> list[str]:
    return [heading, *(textwrap.indent(line, "    ") for line in lines)]


def _plain(arguments: dict[str, Recipe]) -> dict[str, Recipe]:
    return {name: recipe for name, recipe in arguments.items() if not name.startswith("*")}


def _root_of(expression: str) -> str:
    return str(_ROOT_NAME.findall(expression)[0])


def _calls_in(statement: ast.stmt, name: str) -> list[ast.expr]:
    """A property is called by naming it."""
    nodes = list(ast.walk(statement))
    callees = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    return [
        callees.get(node, node)
        for node in nodes
        if (isinstance(node, ast.Attribute) and node.attr == name)
        or (isinstance(node, ast.Name) and node.id == name and node in callees)
    ]


def _unbound_names(code: list[ast.AST]) -> list[str]:
    nodes = [node for root in code for node in ast.walk(root)]
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    bound |= {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return sorted({node.id for node in nodes if isinstance(node, ast.Name)} - bound - vars(builtins).keys())
