"""Moves a table or a regular expression that every call makes anew to the module, where it is made once.

    def slug(title):
        return re.sub(r"\\W+", "-", title)

becomes

    _SLUG_PATTERN = re.compile(r"\\W+")


    def slug(title):
        return _SLUG_PATTERN.sub("-", title)

It is safe if the value is the same on every call, and if nothing changes it or hands it to a caller who might.
"""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.ideas import Idea
from skyd_daemon.agents.offline.worker.mutation import may_change
from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import (
    Replacements,
    as_assignment,
    dotted_name,
    parse_statements,
    standalone_code,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

_PURE_NAMES = frozenset(
    {"re", "string", "str", "int", "chr", "ord", "len", "range", "enumerate", "zip", "sorted"}
    | {"set", "frozenset", "dict", "list", "tuple", "True", "False", "None"}
)
_ITERATORS = ("enumerate", "zip", "re.finditer")
_FEWEST_ITEMS = 4
# For each function of `re`, how many arguments after the pattern its method takes just as it does.
_METHOD_ARGUMENTS = {"match": 1, "fullmatch": 1, "search": 1, "findall": 1, "finditer": 1, "split": 1, "sub": 2}


def tables(scope: Scope) -> Iterator[Idea]:
    """Offer to move all the local variables that hold a costly constant."""
    replacements: Replacements = {}
    constants: list[cst.BaseStatement] = []
    moved = []
    for line in scope.all(cst.SimpleStatementLine):
        assignment = as_assignment(line)
        if not assignment or not _is_costly_constant(scope, assignment.value) or len(scope.block_of(line)) == 1:
            continue
        others = [statement for statement in scope.function.body.body if statement is not line]
        is_changed = any(may_change(statement, cst.Name(assignment.name)) for statement in others)
        uses = scope.uses(assignment.name)[1:]
        if is_changed or not uses or any(isinstance(scope.parent(use), cst.Return) for use in uses):
            continue
        name = scope.unused_name(f"_{assignment.name.strip('_').upper()}")
        constants += parse_statements(f"{name} = {standalone_code(code(assignment.value))}")
        replacements[line] = []
        for use in uses:
            replacements[use] = use.with_changes(value=name)
        moved.append(assignment.name)
    if moved:
        yield Idea(f"make {' and '.join(moved)} once, in the module", replacements, constants=tuple(constants))


def patterns(scope: Scope) -> Iterator[Idea]:
    """Offer to compile the patterns that are given to the functions of `re`, which looks each one up on every call."""
    calls = [call for call in scope.all(cst.Call) if _takes_literal_pattern(call)]
    stem = f"_{scope.function.name.value.strip('_').upper()}"
    compiled: dict[str, str] = {}
    replacements: Replacements = {}
    for call in reversed(calls):  # one may be an argument of another
        pattern, *arguments = call.args
        method = str(dotted_name(call.func)).removeprefix("re.")
        if code(pattern.value) not in compiled:
            options = [f"{stem}_PATTERN", *(f"{stem}_PATTERN_{number}" for number in range(2, len(calls) + 2))]
            compiled[code(pattern.value)] = scope.unused_name(
                *(each for each in options if each not in compiled.values())
            )
        function = cst.parse_expression(f"{compiled[code(pattern.value)]}.{method}")
        replacements[call] = names.replaced(call.with_changes(func=function, args=arguments), replacements)
    if calls:
        lines = [f"{name} = re.compile({pattern})" for pattern, name in compiled.items()]
        constants = tuple(parse_statements("\n".join(lines)))
        yield Idea("compile the regular expressions once, in the module", replacements, constants=constants)


def _takes_literal_pattern(call: cst.Call) -> bool:
    module, _, function = (dotted_name(call.func) or "").partition(".")
    if module != "re" or len(call.args) - 1 != _METHOD_ARGUMENTS.get(function):
        return False
    return isinstance(call.args[0].value, cst.SimpleString) and not any(arg.star or arg.keyword for arg in call.args)


def _is_costly_constant(scope: Scope, value: cst.BaseExpression) -> bool:
    own_variables = {name for node in names.walk(value) for name in names.bound_by(node)}
    read = names.mentioned(value) - own_variables
    if not read <= _PURE_NAMES or read & (names.bound(scope.function.body) | scope.parameters.keys()):
        return False
    if isinstance(value, (cst.List, cst.Set, cst.Dict)):
        return len(value.elements) >= _FEWEST_ITEMS
    if isinstance(value, cst.Call):
        return bool(value.args or isinstance(value.func, cst.Attribute)) and code(value.func) not in _ITERATORS
    return isinstance(value, (cst.ListComp, cst.SetComp, cst.DictComp))
