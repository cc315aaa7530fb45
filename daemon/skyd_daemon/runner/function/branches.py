"""Compiles a second copy of a function, with probes that report which parts of it each call runs.

That two versions agree on some inputs says nothing about code that none of those inputs ran. So the judge must know
what has run, and needs help to find inputs that run the rest. Line coverage is too coarse for that: one line can hold
a conditional expression, a chain of `and` and `or`, and a comprehension whose body never runs. A tracer also cannot
see the operands of a comparison, which are the best hint at an input that would turn it the other way.

So the syntax tree is rewritten instead. In outline,

    if size > limit:        becomes     if probe.condition(1, probe.left(-3, size) > probe.right(-3, limit)):
        total += size                       total += size
                                            probe.ran(3, None)

Each probe marks a numbered *feature* and hands on the value that it was given, so the code behaves as before. There
are two sorts of feature:

- From 0 up are the *units*: the statements, the branches, and the parts of expressions that may be skipped. A rewrite
  may not change a unit unless some input runs it. A condition has two, one for each outcome.
- Below 0, each comparison has three: less, equal and greater. These only guide the search for inputs.

`instrumenter.py` puts the probes in, and `probes.py` is what they call. The probed copy is swapped in only while it is
needed, so it is never timed.
"""

import __future__

import ast
import copy
import gc
import os
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..change.tree import read_source
from ..messages.loading import LoadFunction, ProbedPlaces
from .definitions import Definition, Place, definitions, nested_code, place_of, place_of_code
from .instrumenter import Instrumenter
from .source_file import SourceFile

PROBE = "__skyd_probe__"
"""The built-in name under which the probed code finds its `probes.Probe`."""


class _Function(NamedTuple):
    """A function that is to get probes. `Instrumenter.add_probes` explains the fields."""

    node: Definition | ast.Lambda
    is_own: bool
    key: str = ""


class ProbedCode:
    """The probed copies of the functions at some `places` in the request's `file`, and of any that it watches.

    The units of helpers only guide the search for inputs, and need not be run.
    """

    def __init__(self, request: LoadFunction, file: SourceFile, places: ProbedPlaces) -> None:
        watched = request.side.watched if request.side else []
        instrumenter = Instrumenter(PROBE)
        self._files: dict[str, _ProbedFile] = {}
        self.node: Definition
        """That of the function under test, without probes."""
        for name in dict.fromkeys([request.file, *(function.file for function in watched)]):
            keys = {function.line: function.key for function in watched if function.file == name}
            source = file if name == request.file else _source_of(name, request)
            tree, functions = _functions_in(source, places if source is file else ProbedPlaces([], []), keys)
            self._files[source.path] = _ProbedFile(source, tree, functions, instrumenter)
            if source is file:
                assert isinstance(functions[0].node, Definition)
                self.node = functions[0].node

        self.units = instrumenter.units
        """A unit's index is its feature."""
        self.features = range(instrumenter.lowest_feature, len(self.units))

    def with_functions(self) -> list[tuple[types.FunctionType, types.CodeType]]:
        """Pair each function with its probed code. Only the garbage collector can find one that a decorator hides."""
        pairs = []
        for function in gc.get_objects():
            if type(function) is types.FunctionType and (file := self._files.get(function.__code__.co_filename)):
                code = file.code_for(function.__code__)
                if code:
                    pairs.append((function, code))
        return pairs


def _source_of(name: str, request: LoadFunction) -> SourceFile:
    path = os.path.join(request.root, name)
    return SourceFile(request.overlay[name] if name in request.overlay else read_source(path), path)


def _functions_in(file: SourceFile, places: ProbedPlaces, keys: dict[int, str]) -> tuple[ast.Module, list[_Function]]:
    """`keys` are those of the file's watched functions, by their first lines."""
    tree = file.tree_around([*(line for line, _ in (*places.own, *places.helpers)), *keys])
    nodes = {
        (node.lineno, node.col_offset): node for node in ast.walk(tree) if isinstance(node, Definition | ast.Lambda)
    }
    functions = {}
    for place in (*places.own, *places.helpers):
        node = nodes[place[0], place[1]]
        functions[node] = _Function(node, is_own=place in places.own)
    for _, node in definitions(tree):
        if key := keys.get(place_of(node)[0]):
            functions[node] = _Function(node, is_own=True, key=key)
    return tree, list(functions.values())


class _ProbedFile:
    def __init__(
        self, file: SourceFile, tree: ast.Module, functions: Sequence[_Function], instrumenter: Instrumenter
    ) -> None:
        self._file = file
        nodes = [function.node for function in functions]
        self._places = set(map(place_of, nodes))
        for function in functions:
            if function.key:  # a function that is nested in it may have been made long before the call
                self._places.update(place_of(part) for part in ast.walk(function.node) if isinstance(part, Definition))

        copies_by_id: dict[int, Any] = {}  # `deepcopy` records here the copy that it makes of each node
        module = ast.Module(copy.deepcopy(_statements_around(nodes, tree.body), copies_by_id), [])
        for function in functions:
            instrumenter.add_probes(copies_by_id[id(function.node)], function.is_own, function.key)
        flags = file.code.co_flags & __future__.annotations.compiler_flag
        self._probed_module = compile(ast.fix_missing_locations(module), file.path, "exec", flags, dont_inherit=True)

    def code_for(self, real: types.CodeType) -> types.CodeType | None:
        """Return the probed copy of a function's code, or None if it has none."""
        place = place_of_code(real)
        if place not in self._places:
            return None
        probed_codes = _code_at(place, self._probed_module)
        if not probed_codes:
            return None
        if len(probed_codes) == 1:
            return probed_codes[0]

        # Several lambdas share a line. Without probes they compile in the same order, and one then equals `real`.
        for plain, probed in zip(_code_at(place, self._file.code), probed_codes, strict=False):
            if plain == real:
                return probed
        return None


def _statements_around(functions: Sequence[Definition | ast.Lambda], statements: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that hold these functions. A class keeps only the members that do, which saves time.

    The class itself must stay, since it affects `super()` and private names.
    """
    needed = []
    for statement in statements:
        last_line = statement.end_lineno or 0
        if not any(statement.lineno <= function.lineno <= last_line for function in functions):
            continue
        if isinstance(statement, ast.ClassDef):
            statement = copy.copy(statement)
            statement.body = _statements_around(functions, statement.body) or [ast.Pass()]
        needed.append(statement)
    return needed


def _code_at(place: Place, module: types.CodeType) -> list[types.CodeType]:
    return [code for code in nested_code(module) if place_of_code(code) == place]
