"""Calls the libpq that a driver has loaded, on the driver's connections and on some of our own."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

_CONNECTION_OK = 0
_SUCCESSFUL_RESULTS = (1, 2)  # PGRES_COMMAND_OK and PGRES_TUPLES_OK
_PRIMARY_MESSAGE = ord("M")
_TRACE_WITHOUT_TIMESTAMPS = 1
_CONNECT_SECONDS = b"10"


class Unreadable(Exception):
    """What a call did cannot be told. The message is words that follow the function's name."""


class Status(IntEnum):
    """A connection's `PGTransactionStatusType`."""

    IDLE = 0
    BUSY = 1
    IN_TRANSACTION = 2
    FAILED = 3
    CLOSED = 4


class _Option(ctypes.Structure):
    """A `PQconninfoOption`."""

    _fields_ = (
        *((name, c_char_p) for name in ("keyword", "variable", "default", "value", "label", "display")),
        ("size", c_int),
    )


# Each function's result, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "PQbackendPID": (c_int, c_void_p),
    "PQclear": (None, c_void_p),
    "PQconnectdbParams": (c_void_p, POINTER(c_char_p), POINTER(c_char_p), c_int),
    "PQconninfo": (POINTER(_Option), c_void_p),
    "PQconninfoFree": (None, POINTER(_Option)),
    "PQdb": (c_char_p, c_void_p),
    "PQerrorMessage": (c_char_p, c_void_p),
    "PQexec": (c_void_p, c_void_p, c_char_p),
    "PQfinish": (None, c_void_p),
    "PQgetvalue": (c_char_p, c_void_p, c_int, c_int),
    "PQhost": (c_char_p, c_void_p),
    "PQhostaddr": (c_char_p, c_void_p),
    "PQntuples": (c_int, c_void_p),
    "PQport": (c_char_p, c_void_p),
    "PQresultErrorField": (c_char_p, c_void_p, c_int),
    "PQresultStatus": (c_int, c_void_p),
    "PQsetTraceFlags": (None, c_void_p, c_int),
    "PQsocket": (c_int, c_void_p),
    "PQstatus": (c_int, c_void_p),
    "PQtrace": (None, c_void_p, c_void_p),
    "PQtransactionStatus": (c_int, c_void_p),
    "PQuntrace": (None, c_void_p),
    # These are the C library's.
    "fclose": (c_int, c_void_p),
    "fflush": (c_int, c_void_p),
    "free": (None, c_void_p),
    "open_memstream": (c_void_p, POINTER(c_void_p), POINTER(c_size_t)),
}
_OF_THE_C_LIBRARY = ("fclose", "fflush", "free", "open_memstream")


@cache
def library(path: str) -> Any:
    """The functions of the libpq that this file is, or is linked with. None if it lacks some, as it does before 14."""
    try:
        loaded = ctypes.CDLL(path)
        for name, (result, *parameters) in _SIGNATURES.items():
            # The process's own `free` is wanted, which may not be that of the library's dependencies.
            function = getattr(ctypes.CDLL(None) if name in _OF_THE_C_LIBRARY else loaded, name)
            function.restype, function.argtypes = result, parameters
            setattr(loaded, name, function)
    except (OSError, AttributeError):
        return None
    return loaded


class Connection:
    """A `PGconn`. It does not keep that open, so it must not be kept while the driver could close it."""

    def __init__(self, functions: Any, pointer: int) -> None:
        self.functions = functions
        self.pointer = pointer

    @property
    def status(self) -> Status:
        return Status(self.functions.PQtransactionStatus(self.pointer))

    @property
    def descriptor(self) -> int:
        return int(self.functions.PQsocket(self.pointer))

    @property
    def server_process(self) -> int:
        return int(self.functions.PQbackendPID(self.pointer))

    def settings(self) -> dict[bytes, bytes]:
        """What it takes to open another connection to the same database of the same server."""
        options = self.functions.PQconninfo(self.pointer)
        settings = {}
        for option in options:
            if not option.keyword:
                break
            settings[option.keyword] = option.value
        self.functions.PQconninfoFree(options)
        settings |= {
            b"host": self.functions.PQhost(self.pointer),
            b"hostaddr": self.functions.PQhostaddr(self.pointer),
            b"port": self.functions.PQport(self.pointer),
            b"dbname": self.functions.PQdb(self.pointer),
            b"connect_timeout": _CONNECT_SECONDS,
        }
        return {keyword: value for keyword, value in settings.items() if value}

    def query(self, sql: str) -> list[str]:
        """Run some statements, and return the first column of the last one's rows."""
        functions = self.functions
        result = functions.PQexec(self.pointer, sql.encode())
        try:
            if functions.PQresultStatus(result) not in _SUCCESSFUL_RESULTS:
                raise self.failure(functions.PQresultErrorField(result, _PRIMARY_MESSAGE))
            cells = [functions.PQgetvalue(result, row, 0) for row in range(functions.PQntuples(result))]
            return [cell.decode("utf-8", "backslashreplace") for cell in cells]
        finally:
            functions.PQclear(result)

    def failure(self, message: bytes | None = None) -> Unreadable:
        text = (message or self.functions.PQerrorMessage(self.pointer)).decode("utf-8", "replace")
        first_line, _, _ = text.partition("\n")
        return Unreadable(f"uses a PostgreSQL database that skyd cannot read ({first_line})")


@contextlib.contextmanager
def connected(functions: Any, settings: dict[bytes, bytes]) -> Iterator[Connection]:
    """A connection of our own. It is not kept, since it would stop the tests from dropping their database."""
    strings = c_char_p * (len(settings) + 1)
    connection = Connection(functions, functions.PQconnectdbParams(strings(*settings), strings(*settings.values()), 0))
    try:
        if functions.PQstatus(connection.pointer) != _CONNECTION_OK:
            raise connection.failure()
        yield connection
    finally:
        functions.PQfinish(connection.pointer)


class Trace:
    """libpq's account of each message that passes on a connection from now on."""

    _unfinished: list["Trace"] = []
    """Those that libpq may still write to, whose memory must therefore stay."""

    def __init__(self, connection: Connection) -> None:
        self._functions = connection.functions
        self._text, self._length = c_void_p(), c_size_t()
        self._stream = self._functions.open_memstream(self._text, self._length)
        Trace._unfinished.append(self)
        self._functions.PQtrace(connection.pointer, self._stream)
        self._functions.PQsetTraceFlags(connection.pointer, _TRACE_WITHOUT_TIMESTAMPS)

    def finish(self, connection: Connection | None) -> str:
        """Return the text. `connection` is None if the driver has closed it, or has let go of it."""
        if connection:
            self._functions.PQuntrace(connection.pointer)
        self._functions.fflush(self._stream)
        text = ctypes.string_at(self._text, self._length.value).decode("utf-8", "replace")
        if connection or text.endswith("\tTerminate\n"):
            self._functions.fclose(self._stream)
            self._functions.free(self._text)
            Trace._unfinished.remove(self)
        return text
