"""Pickles the arguments that no other recipe can describe, including lambdas and local functions."""

import base64
import copyreg
import functools
import importlib
import io
import marshal
import pickle
import re
import types
from typing import Any

from . import constructors
from .introspection import is_importable

_SCRIPT_OR_TEST_MODULE = re.compile(r"^__main__$|(^|\.)(conf)?tests?(_|\.|$)|_test$")
# A reproducer must be able to load the pickle without skyd, so it names no function of ours.
_NEW_FUNCTION = "types.FunctionType(marshal.loads(code), names, None, defaults, tuple(map(types.CellType, captured)))"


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
        if type(value) is types.FunctionType and not has_lasting_name(value):
            return _reduced_function(value)
        if constructors.is_blank(value):
            return copyreg.__newobj__, (type(value),)  # type: ignore[attr-defined]
        if (arguments := constructors.arguments_for(value)) is not None:
            kind: Any = type(value)
            return functools.partial(kind, **arguments), ()
        return NotImplemented


def _reduced_function(function: types.FunctionType) -> tuple[Any, ...]:
    code = function.__code__
    parts = {
        "code": marshal.dumps(code, 2),
        "names": {name: function.__globals__[name] for name in _names_used(code) if name in function.__globals__},
        "defaults": function.__defaults__,
        "captured": [cell.cell_contents for cell in function.__closure__ or ()],
        "marshal": marshal,
        "types": types,
    }
    return eval, (_NEW_FUNCTION, parts), (None, {"__kwdefaults__": function.__kwdefaults__})


def _names_used(code: types.CodeType) -> list[str]:
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names_used(constant)
    return names
