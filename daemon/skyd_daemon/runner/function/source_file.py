"""Looks things up in a Python file without building the syntax tree of all of it.

The tree of a large file takes longer to build and to walk than the file takes to import. But the import has compiled
the file, and its code objects say which functions and imports it has, and where each definition starts. So only the
few definitions that are wanted need to be parsed.
"""

import ast
import bisect
import functools
import inspect
import io
import re
from collections.abc import Iterable, Iterator
from types import CodeType

from .definitions import imports_in, nested_code

_LAMBDA = "<lambda>"
_ANNOTATIONS = "__annotate__"
"""From Python 3.14, the code that evaluates annotations. That of a decorated function starts below the decorators."""
_UNINDENTED_DEFINITION = re.compile(r"@|(def|async|class)\s")


@functools.lru_cache(maxsize=8)
def compiled(text: str, path: str) -> CodeType:
    """Compile a module. The import and the study of a file share one result."""
    return compile(text, path, "exec", dont_inherit=True)


def lines_of(text: str) -> list[str]:
    """Split source code into lines as Python does, which is not at every character that `splitlines` splits at."""
    return list(io.StringIO(text, newline=None))


class SourceFile:
    """The text of a module, with its compiled code. Raises `SyntaxError` if it does not compile."""

    def __init__(self, text: str, path: str) -> None:
        self.path = path
        self.code = compiled(text, path)
        self._lines = lines_of(text)

        self.functions: list[tuple[str, CodeType]] = []
        """The qualified name and the code of each function or method that is not nested in another function."""
        self.lambdas: list[tuple[str, CodeType]] = []
        """The same for lambdas. They have no names, so each goes by the text of its lines."""
        for name, code in _outer_functions(self.code, prefix=""):
            if code.co_name == _LAMBDA:
                self.lambdas.append((self._text_of(code), code))
            else:
                self.functions.append((name, code))

    def imported_modules(self) -> set[str]:
        """Return the modules that its absolute imports name, also within functions."""
        return {statement.module for statement in imports_in(self.code) if not statement.level}

    def tree_around(self, line_numbers: Iterable[int]) -> ast.Module:
        """Return a syntax tree that has the module-level statements around these lines, and few others."""
        starts = self._section_starts()
        kept = ["\n"] * len(self._lines)  # blank lines keep the line numbers right
        for section in {bisect.bisect_right(starts, number - 1) - 1 for number in line_numbers}:
            start = starts[section]
            stop = starts[section + 1] if section + 1 < len(starts) else len(self._lines)
            kept[start:stop] = self._lines[start:stop]
        return ast.parse("".join(kept))

    def _section_starts(self) -> list[int]:
        """The index of the first line of the file, and of each definition that is a module-level statement."""
        starts = {0}
        for code in self.code.co_consts:
            if isinstance(code, CodeType) and _is_definition(code):
                index = code.co_firstlineno - 1
                if _UNINDENTED_DEFINITION.match(self._lines[index]):
                    starts.add(index)
        return sorted(starts)

    def _text_of(self, code: CodeType) -> str:
        last_line = code.co_firstlineno
        for part in (code, *nested_code(code)):
            last_line = max([last_line, *(line for _, _, line in part.co_lines() if line)])
        return "".join(self._lines[code.co_firstlineno - 1 : last_line]).strip()


def _is_definition(code: CodeType) -> bool:
    """Whether it is not the code of a lambda, a comprehension, type parameters or annotations."""
    return code.co_name.isidentifier() and code.co_name != _ANNOTATIONS


def _outer_functions(scope: CodeType, prefix: str) -> Iterator[tuple[str, CodeType]]:
    for code in scope.co_consts:
        if not isinstance(code, CodeType):
            continue
        if code.co_name != _LAMBDA and not _is_definition(code):
            yield from _outer_functions(code, prefix)
        elif code.co_flags & inspect.CO_OPTIMIZED:
            yield prefix + code.co_name, code
        else:  # the body of a class
            yield from _outer_functions(code, f"{prefix}{code.co_name}.")
