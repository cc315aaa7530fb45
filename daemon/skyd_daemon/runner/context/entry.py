"""Changes the function in the copy of the project, so that it reports each call.

A wrapper would miss the calls of a view or a command, which its decorator has put into a table, and it would change
what `inspect` says of the function. So the function keeps its identity, and gets new code. In outline:

    def total(items):                def total(items):
        return sum(items)                with ENTER() as call:
                                             if call.is_made:
                                                 return call.result
                                             call.blocks[0] = True
                                             return call.returning(sum(items))
"""

import __future__

import ast
import inspect
import itertools
import types
from dataclasses import dataclass, replace
from typing import Any

from ..function.annotations import signature_of
from ..function.definitions import Definition, definitions, nested_code, place_of, place_of_code
from ..function.source_file import SourceFile, lines_of
from ..messages.changes import Watched
from ..messages.loading import ProbedPlaces
from ..messages.tests import RunTests

ENTER = "__skyd_enter__"
"""The built-in name under which the new code finds `calls.Calls.enter`."""
_CALL = "__skyd_call__"
_MARK = f'@__import__("{__package__}.startup").context.startup.mark'
_GENERATOR_FLAGS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def with_mark(tests: RunTests) -> RunTests:
    """Return the request with one more line in the function's file: a decorator that hands it to `Entry.of`.

    The line goes beneath the original's decorators, so a call is caught where those have done their work. Any that a
    rewrite adds lie within, and so are judged with it.
    """
    request, (own_line, _) = tests.function, tests.probed.own[0]
    text = request.overlay[request.file]
    tree = SourceFile(text, request.path).tree_around([own_line])
    (node,) = [node for _, node in definitions(tree) if node.lineno == own_line]
    added = node.decorator_list[len(request.original.decorators) :] if request.original else []
    mark_line = added[0].lineno if added else own_line

    lines = lines_of(text)
    indentation = lines[own_line - 1][: node.col_offset]
    lines.insert(mark_line - 1, f"{indentation}{_MARK}\n")

    def shifted(line: int) -> int:
        return line + 1 if line >= mark_line else line

    def moved(positions: list[list[int]]) -> list[list[int]]:
        return [[shifted(line), column] for line, column in positions]

    def moved_function(watched: Watched) -> Watched:
        if watched.file != request.file:
            return watched
        # The mark may be the function's own first line.
        spans = [[shifted(first - 1) + 1, shifted(last)] for first, last in watched.spans]
        return replace(watched, line=shifted(watched.line - 1) + 1, spans=spans)

    side = replace(request.side, watched=list(map(moved_function, request.side.watched))) if request.side else None
    return replace(
        tests,
        function=replace(request, overlay={**request.overlay, request.file: "".join(lines)}, side=side),
        probed=ProbedPlaces(moved(tests.probed.own), moved(tests.probed.helpers)),
    )


@dataclass(frozen=True)
class Entry:
    """The function, as its module has just defined it."""

    function: Any
    """What the original's decorators are about to be given."""
    body: types.FunctionType
    """The function beneath all decorators."""
    real_code: types.CodeType
    reporting_code: types.CodeType
    signature: inspect.Signature
    takes_class: bool
    """Whether its first argument is a class method's `cls`, which is no part of an input."""

    @classmethod
    def of(cls, function: Any, text: str) -> "Entry":
        """`text` is that of its file."""
        body = inspect.unwrap(function)
        code = body.__code__
        tree = SourceFile(text, code.co_filename).tree_around([code.co_firstlineno])
        (node,) = [node for _, node in definitions(tree) if place_of(node) == place_of_code(code)]
        takes_class = "classmethod" in map(ast.unparse, node.decorator_list)
        _add_reports(node, is_generator=bool(code.co_flags & _GENERATOR_FLAGS))
        flags = code.co_flags & __future__.annotations.compiler_flag
        module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec", flags, dont_inherit=True)
        reporting_code = next(found for found in nested_code(module) if place_of_code(found) == place_of_code(code))
        return cls(function, body, code, reporting_code, signature_of(body), takes_class)

    @property
    def is_generator(self) -> bool:
        return bool(self.real_code.co_flags & _GENERATOR_FLAGS)

    @property
    def is_async(self) -> bool:
        return bool(self.real_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR))

    def arguments_in(self, variables: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of a call, given its variables on entry. Those at their defaults are left out."""
        arguments = {}
        for name, parameter in self.signature.parameters.items():
            value = variables[name]
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if (is_variadic and not value) or (
                value is parameter.default and not self._must_give(parameter, variables)
            ):
                continue
            arguments[name] = value
        return arguments

    def _must_give(self, parameter: inspect.Parameter, variables: dict[str, Any]) -> bool:
        """Whether later arguments can be given only by position, so that this one cannot be left out."""
        if parameter.kind is parameter.KEYWORD_ONLY:
            return False
        has_more = any(
            other.kind is other.VAR_POSITIONAL and variables[name] for name, other in self.signature.parameters.items()
        )
        return has_more or parameter.kind is parameter.POSITIONAL_ONLY


def _add_reports(node: Definition, is_generator: bool) -> None:
    has_docstring = ast.get_docstring(node) is not None
    docstring, statements = node.body[:has_docstring], node.body[has_docstring:]
    answer = f"(yield from {_CALL}.result)" if is_generator else f"{_CALL}.result"
    shortcut = "pass" if isinstance(node, ast.AsyncFunctionDef) else f"if {_CALL}.is_made: return {answer}"
    (block,) = ast.parse(f"with {ENTER}() as {_CALL}:\n    {shortcut}").body
    assert isinstance(block, ast.With)
    for part in ast.walk(block):
        ast.copy_location(part, node.body[0])
    block.body += _Reports().marked(statements)
    node.body = [*docstring, block]


class _Reports(ast.NodeTransformer):
    """Has the function tell its call of each block of statements that it runs, and of the value that it returns."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def marked(self, block: list[ast.stmt]) -> list[ast.stmt]:
        (mark,) = ast.parse(f"{_CALL}.blocks[{next(self._numbers)}] = True").body
        for part in ast.walk(mark):
            if block:
                ast.copy_location(part, block[0])
        return [mark, *map(self.visit, block)]

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for name, value in ast.iter_fields(node):
            is_block = name in ("body", "orelse", "finalbody") and isinstance(value, list)
            if is_block and (value or isinstance(node, ast.If)):
                setattr(node, name, self.marked(value))
            elif name in ("handlers", "cases"):
                setattr(node, name, list(map(self.visit, value)))
        return node

    def visit_Return(self, node: ast.Return) -> ast.Return:
        if node.value:
            method = ast.Attribute(ast.Name(_CALL, ast.Load()), "returning", ast.Load())
            node.value = ast.copy_location(ast.Call(method, [node.value], []), node.value)
        return node

    def visit_FunctionDef(self, node: Definition) -> Definition:
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef  # type: ignore[assignment]
