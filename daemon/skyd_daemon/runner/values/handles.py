"""Looks into objects that pickle refuses: files, locks, connections and the like."""

import _thread
import contextvars
import io
import sys
import types
import weakref
from typing import Any

from . import databases

Parts = dict[str, Any]

_SMALLEST_BUFFER = 4096
_positions: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()


def parts_of(value: Any) -> Parts | None:
    """What a caller could notice of it, by name. None for a kind that is not known here."""
    kind: Any = type(value)
    if issubclass(kind, io.IOBase):
        return _file(value)
    if kind is _thread.LockType:
        return {"locked": value.locked()}
    if kind is _thread.RLock:
        return {"locked": value._is_owned()}
    if kind is _thread._local:
        return dict(vars(value))
    if issubclass(kind, weakref.ref):
        return {"": value()}
    if kind is contextvars.ContextVar:
        return {"name": value.name, "value": value.get(None), "is_set": value in contextvars.copy_context()}
    if kind is types.GeneratorType:
        return _generator(value)
    if kind is memoryview:
        return {"": value.tolist(), "readonly": value.readonly}
    if kind in (staticmethod, classmethod):
        return {"": value.__func__}
    if kind is property:
        return {"get": value.fget, "set": value.fset}
    if kind.__name__ == "SSLContext":
        return {"verify_mode": value.verify_mode, "check_hostname": value.check_hostname}
    if kind.__module__ == "_struct":
        return {"": value.format}
    if hasattr(kind, "hexdigest") and value.digest_size:
        return {"": value.hexdigest()}
    if databases.is_connection(value):
        return databases.connection_parts(value)
    if "sqlite3" in sys.modules and issubclass(kind, sys.modules["sqlite3"].Cursor):
        return {"connection": value.connection}
    if "sqlite3" in sys.modules and kind is sys.modules["sqlite3"].Row:
        return dict(value)
    if kind.__new__ is object.__new__ and hasattr(value, "__dict__"):
        return dict(vars(value))
    return None


def _file(file: Any) -> Parts | None:
    """What it wrote is compared with the folder's files, and so must not wait in its buffer.

    Whether it did wait counts only after a small write. A large one may fill the buffer at any point.
    """
    if file.closed:
        return {"closed": True}
    if any(file is each for each in (sys.stdin, sys.stdout, sys.stderr)):
        return {"": file.fileno()}
    if not file.seekable():
        return None
    inner = getattr(file, "buffer", file)
    raw = getattr(inner, "raw", inner)
    flushed = raw.tell()
    file.flush()
    if isinstance(inner, io.BytesIO):
        return {"": inner}
    position = inner.tell()
    is_small_write = file.writable() and 0 < position - _positions.get(file, 0) < _SMALLEST_BUFFER
    _positions[file] = position
    return {
        "mode": getattr(file, "mode", None),
        "position": position,
        "unflushed": is_small_write and flushed < position,
    }


def _generator(generator: Any) -> Parts:
    frame = generator.gi_frame
    return {"name": generator.__name__, **(frame.f_locals if frame else {"ended": True})}
