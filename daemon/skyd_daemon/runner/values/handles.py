"""Looks into objects that pickle refuses: files, locks, connections and the like."""

import _thread
import contextvars
import io
import itertools
import sys
import types
import weakref
from typing import Any

from .connections import connection_parts, is_connection

_SMALLEST_BUFFER = 4096
_last_file_positions: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()


def handle_parts(value: Any) -> dict[str, Any] | None:
    """Return what a caller could notice of an object, by name, or None if its type is not known here."""
    kind: Any = type(value)
    if issubclass(kind, io.IOBase):
        return _file_parts(value)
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
        return _generator_parts(value)
    if kind is itertools.count:  # Python 3.14 no longer pickles it
        return {"": repr(value)}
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
    if is_connection(value):
        return connection_parts(value)
    if "sqlite3" in sys.modules and issubclass(kind, sys.modules["sqlite3"].Cursor):
        return {"connection": value.connection}
    if "sqlite3" in sys.modules and kind is sys.modules["sqlite3"].Row:
        return dict(value)
    if kind.__new__ is object.__new__ and hasattr(value, "__dict__"):
        return dict(vars(value))
    return None


def _file_parts(file: Any) -> dict[str, Any] | None:
    """Return the state of an open file, and flush it.

    What was written to it is compared with the rest of the work folder's files, and so must not stay in its buffer.
    Whether the call itself flushed counts only after a small write, since a large one may fill the buffer at any point.
    """
    if file.closed:
        return {"closed": True}
    if any(file is stream for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return {"": file.fileno()}
    if not file.seekable():
        return None

    binary = getattr(file, "buffer", file)
    unbuffered = getattr(binary, "raw", binary)
    flushed_up_to = unbuffered.tell()
    file.flush()
    if isinstance(binary, io.BytesIO):
        return {"": binary}

    position = binary.tell()
    is_small_write = file.writable() and 0 < position - _last_file_positions.get(file, 0) < _SMALLEST_BUFFER
    _last_file_positions[file] = position
    return {
        "mode": getattr(file, "mode", None),
        "position": position,
        "unflushed": is_small_write and flushed_up_to < position,
    }


def _generator_parts(generator: Any) -> dict[str, Any]:
    if generator.gi_frame is None:
        return {"name": generator.__name__, "ended": True}
    return {"name": generator.__name__, **generator.gi_frame.f_locals}
