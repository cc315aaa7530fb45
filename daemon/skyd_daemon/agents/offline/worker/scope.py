"""Answers a rule's questions about a function: its loops, its variables, and which names are unused."""

import builtins
import keyword
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import libcst as cst

from skyd_daemon.agents.offline.worker.mutation import may_change
from skyd_daemon.agents.offline.worker.syntax import Assignment, as_assignment, value_on
from skyd_daemon.source import names

N = TypeVar("N", bound=cst.CSTNode)

_NAME_SUFFIXES = range(2, 1000)


class Scope:
    """The function that the rules are rewriting.

    `owner` is the name of its class, if it is a method. `nodes` holds every node of its body, in source order.
    """

    def __init__(self, function: cst.FunctionDef, owner: str | None, module_names: Iterable[str]) -> None:
        self.function = function
        self.owner = owner
        self.nodes = list(names.walk(function.body))
        self.parameters = {parameter.name.value: parameter for parameter in names.parameters(function)}
        self._parents = {child: node for node in (function, *self.nodes) for child in node.children}
        self._used_names = {*module_names, *names.mentioned(function), *vars(builtins), *keyword.kwlist}

    def all(self, kind: type[N]) -> list[N]:
        """Return the nodes of one type in the function's body, in source order."""
        return [node for node in self.nodes if isinstance(node, kind)]

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents[node]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """Yield the node itself, and then each node around it, up to the function's body."""
        while node is not self.function:
            yield node
            node = self._parents[node]

    def statement(self, node: cst.CSTNode) -> cst.BaseStatement:
        """Return the innermost statement around a node that is in an indented block, so that lines can precede it."""
        return next(
            ancestor
            for ancestor in self.ancestors(node)
            if isinstance(ancestor, cst.BaseStatement) and isinstance(self._parents[ancestor], cst.IndentedBlock)
        )

    def block_of(self, statement: cst.BaseStatement) -> Sequence[cst.BaseStatement]:
        """Return the statements of the indented block that holds this one."""
        return cst.ensure_type(self._parents[statement], cst.IndentedBlock).body

    def loops(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Return the loops that run a node repeatedly, innermost first.

        A comprehension counts as a loop. So does a lambda, which is usually a key function.
        """
        path = list(self.ancestors(node))
        loops = []
        for index in range(1, len(path)):
            outer = path[index]
            if isinstance(outer, (cst.FunctionDef, cst.ClassDef)):
                break
            if _repeats(outer, path[:index]):
                loops.append(outer)
        return loops

    def outermost_invariant_loop(self, node: cst.CSTNode, expression: cst.CSTNode) -> cst.CSTNode | None:
        """Return the outermost loop around `node` during which `expression` keeps its value, if there is one."""
        for loop in reversed(self.loops(node)):
            # A value that is moved out of a loop goes above the loop's whole statement, so all of that statement
            # must leave it alone. Only the target of an assignment may differ, as it is set after the loop has run.
            statement = self.statement(loop)
            if not may_change(value_on(statement) or statement, expression):
                return loop
        return None

    def uses(self, name: str) -> list[cst.Name]:
        """Return every mention of a variable in the function's body, whether it is read or assigned."""
        return [variable for variable in names.variables(self.function.body) if variable.value == name]

    def assignments(self, name: str) -> list[Assignment]:
        """Return the lines of the form `name = value`."""
        assignments = map(as_assignment, self.all(cst.SimpleStatementLine))
        return [assignment for assignment in assignments if assignment and assignment.name == name]

    def unused_name(self, *preferred: str) -> str:
        """Return the first of these names that shadows nothing, or else the last one with a number added."""
        numbered = (f"{preferred[-1]}{number}" for number in _NAME_SUFFIXES)
        return next(name for name in (*preferred, *numbered) if name not in self._used_names)


def _repeats(outer: cst.CSTNode, path: list[cst.CSTNode]) -> bool:
    """Return whether `outer` runs `path[0]` repeatedly. `path` leads from that node up to a child of `outer`."""
    if isinstance(outer, names.COMPREHENSIONS):
        return outer.for_in.iter not in path  # its first iterable is evaluated only once
    if isinstance(outer, cst.For):
        return path[-1] is outer.body
    return isinstance(outer, (cst.While, cst.Lambda))
