"""Pickles the arguments that no other recipe can describe, including lambdas and local functions."""

import base64
import importlib
import io
import marshal
import pickle
import re
import types
from typing import Any

from .introspection import is_importable

_SCRIPT_OR_TEST_MODULE = re.compile(r"^__main__$|(^|\.)(conf)?tests?(_|\.|$)|_test$")


def encode(value: Any) -> str:
    """Return a value's pickle, in base64."""
    stream = io.BytesIO()
    Pickler(stream).dump(value)
    return base64.b64encode(stream.getvalue()).decode()


def decode(text: str) -> Any:
    """Return a new copy of the value that `encode` was given."""
    return pickle.loads(base64.b64decode(text))


def objects_within(value: Any) -> dict[int, Any]:
    """Return a dict whose keys are the ids of the objects that a value holds, at any depth."""
    pickler = Pickler(io.BytesIO())
    pickler.dump(value)
    return pickler.memo.copy()


def has_lasting_name(definition: Any) -> bool:
    """Return whether another process can find a class or function by name. It has no script's or test's module."""
    return is_importable(definition) and not _SCRIPT_OR_TEST_MODULE.search(definition.__module__)


class Pickler(pickle.Pickler):
    """Also pickles modules, and functions with no lasting name. Bytecode will do, as the same interpreter reads it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return importlib.import_module, (value.__name__,)
        if type(value) is not types.FunctionType or has_lasting_name(value):
            return NotImplemented
        code = value.__code__
        used_globals = {name: value.__globals__[name] for name in _names_used(code) if name in value.__globals__}
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return _function, (marshal.dumps(code, 2), used_globals, value.__defaults__, value.__kwdefaults__, captured)


def _names_used(code: types.CodeType) -> list[str]:
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names_used(constant)
    return names


def _function(
    code: bytes, used_globals: dict[str, Any], defaults: Any, keyword_defaults: Any, captured: list[Any]
) -> types.FunctionType:
    """Rebuild a function that `Pickler` took apart."""
    cells = tuple(map(types.CellType, captured))
    function = types.FunctionType(marshal.loads(code), used_globals, None, defaults, cells)
    function.__kwdefaults__ = keyword_defaults
    return function
