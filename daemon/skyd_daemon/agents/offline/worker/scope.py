"""What rules ask about a function: its loops, what changes within them, and which names are free to use."""

import builtins
import keyword
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import libcst as cst

from skyd_daemon.source import names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.names import code

N = TypeVar("N", bound=cst.CSTNode)
Changes = dict[cst.CSTNode, cst.CSTNode | list[cst.BaseStatement]]

MUTATORS = frozenset(
    {"append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "add", "discard", "update"}
    | {"setdefault", "popitem", "appendleft", "popleft", "extendleft", "rotate", "subtract", "write"}
)
_MUTATING_FUNCTIONS = frozenset({"heappush", "heappop", "heapreplace", "heapify", "insort", "shuffle", "next"})


@dataclass(frozen=True)
class Idea:
    summary: str
    function: cst.FunctionDef
    imports: tuple[Import, ...] = ()


Rule = Callable[["Scope"], Iterable[Idea]]


def operand(node: cst.BaseExpression) -> str:
    """An expression's code, in parentheses if it would otherwise fall apart inside a comprehension."""
    loose = isinstance(node, (cst.IfExp, cst.Lambda, cst.NamedExpr, cst.Tuple, cst.Yield)) and not node.lpar
    return f"({code(node)})" if loose else code(node)


def standalone(text: str) -> str:
    """An expression's code, in parentheses if it has a line break that only the brackets around it allowed."""
    try:
        cst.parse_expression(text)
    except cst.ParserSyntaxError:
        return f"({text})"
    return text


def statements(text: str) -> list[cst.BaseStatement]:
    return list(cst.parse_module(f"{text}\n").body)


def path_of(node: cst.CSTNode) -> str | None:
    """The code of `name` or `name.attribute`; None for anything else."""
    if isinstance(node, cst.Attribute):
        return (base := path_of(node.value)) and f"{base}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else None


def method_call(node: cst.CSTNode, method: str, count: int = 1) -> cst.BaseExpression | None:
    """The receiver, if this calls that method with so many plain arguments."""
    match node:
        case cst.Call(func=cst.Attribute(value=receiver, attr=cst.Name(name)), args=args) if name == method:
            if len(args) == count and not any(each.star or each.keyword for each in args):
                return receiver
    return None


def only(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """What a line holds, if it holds one thing."""
    is_line = isinstance(statement, (cst.SimpleStatementLine, cst.SimpleStatementSuite))
    body: Sequence[cst.BaseSmallStatement] = getattr(statement, "body", ())
    return body[0] if is_line and len(body) == 1 else None


def assignment(statement: cst.CSTNode) -> tuple[str, cst.BaseExpression] | None:
    """The name and the value, if this line is `name = value`."""
    match only(statement):
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(name))], value=value):
            return name, value
        case cst.AnnAssign(target=cst.Name(name), value=cst.BaseExpression() as value):
            return name, value
    return None


def reassigned(line: cst.BaseStatement, value: str, container: str | None = None) -> cst.BaseStatement:
    """An assignment with another value, and with `list` in its annotation changed to `container`."""
    small = only(line)
    assert small
    changes: Changes = {small.value: cst.parse_expression(value)}  # type: ignore[attr-defined]
    if container and isinstance(small, cst.AnnAssign):
        changes |= {name: cst.Name(container) for name in names.variables(small.annotation)[:1]}
    return names.replaced(line, changes)


def lines_above(statement: cst.BaseStatement) -> list[cst.EmptyLine]:
    return list(getattr(statement, "leading_lines", ()))


def preceded(statement: cst.BaseStatement, new: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
    """New lines before a statement take over the blank lines above it; its comments stay with it."""
    above = lines_above(statement)
    split = next((index for index, line in enumerate(above) if line.comment), len(above))
    first = new[0].with_changes(leading_lines=[*above[:split], *lines_above(new[0])])
    return [first, *new[1:], statement.with_changes(leading_lines=above[split:])]


class Scope:
    def __init__(self, function: cst.FunctionDef, owner: str | None, taken: Iterable[str]) -> None:
        self.function = function
        self.owner = owner
        self.nodes = list(names.walk(function.body))
        self.parameters = {each.name.value: each for each in names.parameters(function)}
        self._parents = {child: node for node in (function, *self.nodes) for child in node.children}
        self._used = {*taken, *names.mentioned(function), *vars(builtins), *keyword.kwlist}

    def all(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents[node]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """From the node itself outward, to the body of the function."""
        while node is not self.function:
            yield node
            node = self._parents[node]

    def statement(self, node: cst.CSTNode) -> cst.BaseStatement:
        """The innermost statement around a node that other statements can be put before."""
        placed = (each for each in self.ancestors(node) if isinstance(self._parents[each], cst.IndentedBlock))
        return next(each for each in placed if isinstance(each, cst.BaseStatement))

    def loops(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The loops, comprehensions and key functions that run the node again and again, innermost first."""
        path = list(self.ancestors(node))
        found: list[cst.CSTNode] = []
        for index, outer in enumerate(path[1:], 1):
            if isinstance(outer, (cst.FunctionDef, cst.ClassDef)):
                break
            if isinstance(outer, names.COMPREHENSIONS):
                repeats = outer.for_in.iter not in path[:index]
            else:
                repeats = isinstance(outer, (cst.While, cst.Lambda)) or (
                    isinstance(outer, cst.For) and path[index - 1] is outer.body
                )
            if repeats:
                found.append(outer)
        return found

    def steady_loop(self, node: cst.CSTNode, expression: cst.CSTNode) -> cst.CSTNode | None:
        """The outermost loop around the node within whose statement the expression's value cannot change."""
        steady = [loop for loop in self.loops(node) if not changes_any(self._extent(loop), expression)]
        return steady[-1] if steady else None

    def _extent(self, loop: cst.CSTNode) -> cst.CSTNode:
        """A comprehension is moved out of along with the rest of its line, but before that line assigns."""
        statement = self.statement(loop)
        return getattr(only(statement), "value", None) or statement

    def uses(self, name: str) -> list[cst.Name]:
        return [each for each in names.variables(self.function.body) if each.value == name]

    def assignments(self, name: str) -> list[tuple[cst.BaseStatement, cst.BaseExpression]]:
        lines = ((line, assignment(line)) for line in self.all(cst.SimpleStatementLine))
        return [(line, found[1]) for line, found in lines if found and found[0] == name]

    def fresh(self, *wishes: str) -> str:
        """The first of these names that is free, or else the last with a number."""
        numbered = (f"{wishes[-1]}{number}" for number in range(2, 1000))
        return next(name for name in (*wishes, *numbered) if name not in self._used)

    def idea(
        self,
        summary: str,
        changes: Changes,
        before: Mapping[cst.BaseStatement, list[cst.BaseStatement]] = {},
        imports: tuple[Import, ...] = (),
    ) -> Idea:
        return Idea(summary, self.changed(changes, before), imports)

    def changed(
        self, changes: Changes, before: Mapping[cst.BaseStatement, list[cst.BaseStatement]] = {}
    ) -> cst.FunctionDef:
        """The function with nodes swapped, and with new lines before some of its statements.

        A comment that would be lost with a node goes on a line of its own, above the code that takes the node's place.
        """
        draft = self._applied(changes, before, {})
        comments: dict[cst.BaseStatement, list[cst.EmptyLine]] = {}
        for comment in self._lost_comments(changes, draft):
            swapped = [each for each in self.ancestors(comment) if each in changes][-1]
            nearest_first = (self.statement(each) for each in (swapped, *before, *changes))
            statement = next(each for each in nearest_first if changes.get(each) != [])
            comments.setdefault(statement, []).append(cst.EmptyLine(comment=comment))
        return self._applied(changes, before, comments) if comments else draft

    def _lost_comments(self, changes: Changes, draft: cst.FunctionDef) -> list[cst.Comment]:
        """Rules parse code again as they move it, so a comment is known by its text."""
        at_risk = {comment for node in changes for comment in names.find(node, cst.Comment)}
        copies = Counter(each.value for each in names.find(draft.body, cst.Comment))
        copies.subtract(each.value for each in self.all(cst.Comment) if each not in at_risk)
        lost = []
        for comment in self.all(cst.Comment):
            if comment in at_risk:
                copies[comment.value] -= 1
                if copies[comment.value] < 0:
                    lost.append(comment)
        return lost

    def _applied(
        self,
        changes: Changes,
        before: Mapping[cst.BaseStatement, list[cst.BaseStatement]],
        comments: Mapping[cst.BaseStatement, list[cst.EmptyLine]],
    ) -> cst.FunctionDef:
        changes = dict(changes)
        for statement in sorted({*before, *comments}, key=lambda each: -len(list(self.ancestors(each)))):
            block = names.replaced(cst.IndentedBlock([statement]), changes)
            first, *rest = block.body
            first = first.with_changes(leading_lines=[*lines_above(first), *comments.get(statement, ())])
            changes[statement] = [*preceded(first, before[statement]), *rest] if statement in before else [first, *rest]
        return names.replaced(self.function, changes)


def changes_any(region: cst.CSTNode, expression: cst.CSTNode) -> bool:
    """Whether the region may rebind or alter anything that the expression reads."""
    parts = list(names.walk(expression))
    bases = {each.value for each in parts if isinstance(each, cst.Attribute) and path_of(each)}
    labels = {each for each in parts if isinstance(each, cst.Name)} - set(names.variables(expression))
    read = {path for each in parts if each not in bases and each not in labels and (path := path_of(each))}
    read |= {
        path
        for each in names.find(expression, cst.Call)
        if isinstance(each.func, cst.Attribute) and (path := path_of(each.func.value))
    }
    own = {name for each in parts for name in names.bound_by(each)} | {
        each.name.value for each in names.find(expression, cst.Param)
    }
    read = {path for path in read if path.partition(".")[0] not in own}
    return any(
        f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.") for a in _changed(region, set(parts)) for b in read
    )


def _changed(region: cst.CSTNode, skipped: set[cst.CSTNode]) -> set[str]:
    changed: set[str] = set()
    for node in names.walk(region):
        if node in skipped and not isinstance(node, cst.Call):
            continue
        changed |= names.bound_by(node)
        match node:
            case cst.Param(name=target):
                targets: list[cst.CSTNode] = [target]
            case (
                cst.AssignTarget(target=target)
                | cst.AugAssign(target=target)
                | cst.AnnAssign(target=target)
                | cst.Del(target=target)
            ):
                targets = (
                    [each.value for each in target.elements] if isinstance(target, (cst.Tuple, cst.List)) else [target]
                )
            case cst.Call(func=cst.Name(name) | cst.Attribute(attr=cst.Name(name)), args=[first, *_]) if (
                name in _MUTATING_FUNCTIONS
            ):
                targets = [first.value]
            case cst.Call(func=cst.Attribute(value=target, attr=cst.Name(name))) if name in MUTATORS:
                targets = [target]
            case _:
                continue
        for each in targets:
            while isinstance(each, (cst.Subscript, cst.Attribute)) and not path_of(each):
                each = each.value
            changed.add(path_of(each) or "")
    return changed


def stem(node: cst.CSTNode) -> str:
    """The word that a person would name something after: `items` for `self._items`."""
    return (path_of(node) or "").rpartition(".")[2].strip("_").lower().removesuffix("_list")


def singular(word: str) -> str:
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return (
        word[:-1] if word.endswith("s") and not word.endswith(("ss", "us", "sses", "xes")) and len(word) > 2 else word
    )
