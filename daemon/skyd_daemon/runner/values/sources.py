"""Writes the source of a few values that only a pickle can carry, so that a person can read them and run them."""

import ast
import builtins
import linecache
import types
from typing import Any

from ..function.definitions import nested_code
from .introspection import instructions_of

_MODULES_WITH_RUNNABLE_REPRS = ("datetime", "pathlib", "re", "uuid")
_LONGEST_SOURCE = 200


def source_of(value: Any) -> str | None:
    """Return an expression for a value, or None. It needs nothing but the standard modules that it names."""
    module = type(value).__module__.partition(".")[0]
    if module in _MODULES_WITH_RUNNABLE_REPRS:
        text = repr(value)
        source = text if text.startswith(f"{module}.") else f"{module}.{text}"
        return source if "<" not in source and len(source) < _LONGEST_SOURCE else None
    if type(value) is types.FunctionType and value.__name__ == "<lambda>":
        return _source_of_lambda(value)
    return None


def _source_of_lambda(function: types.FunctionType) -> str | None:
    """Its line is searched for a text that compiles to the same code."""
    code = function.__code__
    names = {name for part in (code, *nested_code(code)) for name in part.co_names}
    if function.__closure__ or function.__defaults__ or names & function.__globals__.keys() - vars(builtins).keys():
        return None
    line = linecache.getline(code.co_filename, code.co_firstlineno)
    starts = [index for index in range(len(line)) if line.startswith("lambda", index)]
    for start in starts:
        ends = [index for index in range(start, min(len(line), start + _LONGEST_SOURCE)) if line[index] in ",)]}\n"]
        for source in (line[start:end] for end in ends):
            if _compiles_to(source, code):
                return source.strip()
    return None


def _compiles_to(source: str, code: types.CodeType) -> bool:
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError):
        return False
    if not isinstance(tree.body, ast.Lambda):
        return False
    compiled = next(nested_code(compile(tree, "", "eval", dont_inherit=True)))
    return instructions_of(compiled.replace(co_flags=code.co_flags)) == instructions_of(code)
