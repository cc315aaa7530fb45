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
import types
from collections.abc import Sequence
from typing import Any

from .definitions import Definition, Place, nested_code, place_of, place_of_code
from .instrumenter import Instrumenter
from .source_file import SourceFile

PROBE = "__skyd_probe__"
"""The built-in name under which the probed code finds its `probes.Probe`."""


class ProbedCode:
    """The probed copies of some functions of a `file`, which are nodes of its `tree`.

    `own` are the function under test and any that a rewrite adds. `helpers` are other functions that it calls: their
    units only guide the search for inputs, and need not be run.
    """

    def __init__(
        self, file: SourceFile, tree: ast.Module, own: Sequence[Definition | ast.Lambda], helpers: Sequence[Definition]
    ) -> None:
        self._file = file
        functions = [*own, *helpers]
        self._places = set(map(place_of, functions))

        copies_by_id: dict[int, Any] = {}  # `deepcopy` records here the copy that it makes of each node
        module = ast.Module(copy.deepcopy(_statements_around(functions, tree.body), copies_by_id), [])
        instrumenter = Instrumenter(PROBE)
        for function in functions:
            instrumenter.add_probes(copies_by_id[id(function)], is_own=function in own)
        flags = file.code.co_flags & __future__.annotations.compiler_flag
        self._probed_module = compile(ast.fix_missing_locations(module), file.path, "exec", flags, dont_inherit=True)

        self.units = instrumenter.units
        """A unit's index is its feature."""
        self.features = range(instrumenter.lowest_feature, len(self.units))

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
