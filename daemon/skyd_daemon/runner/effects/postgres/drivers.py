"""Keeps a list of the connections that psycopg 3 and psycopg2 have open, by hooks on their `connect`."""

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from .. import traffic
from ..after_import import after_import
from . import libpq


class DriverConnection:
    """A driver's connection, which is held weakly so that it is closed when it would be otherwise."""

    def __init__(self, connection: Any, functions: Any) -> None:
        self._reference = weakref.ref(connection)
        self._functions = functions

    def raw(self) -> libpq.Connection | None:
        """None once it is closed."""
        connection = self._reference()
        pointer = None if connection is None else getattr(connection, "pgconn", connection).pgconn_ptr
        return libpq.Connection(self._functions, pointer) if pointer else None

    def keep_open(self) -> object:
        """Return something that keeps the garbage collector from closing it."""
        return self._reference()

    def prepared_statements(self) -> dict[str, str]:
        """The statements that psycopg 3 has prepared, by name. A trace shows only the name when one is run."""
        names = getattr(getattr(self._reference(), "_prepared", None), "_names", {})
        return {name.decode(): bytes(sql).decode("utf-8", "replace") for (sql, _), name in list(names.items())}


class Drivers:
    """What the hooks have seen."""

    connections: list[DriverConnection] = []
    on_connect: Callable[[DriverConnection | None], None] | None = None
    """Is told of each new connection before it is used. None stands for one that has failed, or cannot be followed."""


def install() -> None:
    after_import("psycopg", _hook_psycopg)
    after_import("psycopg2", _hook_psycopg2)


def _hook_psycopg2(psycopg2: Any) -> None:
    real = psycopg2._connect  # `connect` looks this up in each call, so it may have been imported from here already

    def connect(*arguments: Any, **options: Any) -> Any:
        with traffic.hooked_attempt():
            connection = None
            try:
                connection = real(*arguments, **options)
                return connection
            finally:
                _add(connection, psycopg2._psycopg.__file__)

    psycopg2._connect = connect


def _hook_psycopg(psycopg: Any) -> None:
    real = psycopg.Connection.connect.__func__
    real_async = psycopg.AsyncConnection.connect.__func__
    implementation = sys.modules[psycopg.pq.PGconn.__module__]
    path = implementation.impl.pq._name if psycopg.pq.__impl__ == "python" else implementation.__file__

    @functools.wraps(real)
    def connect(*arguments: Any, **options: Any) -> Any:
        with traffic.hooked_attempt():
            connection = None
            try:
                connection = real(*arguments, **options)
                return connection
            finally:
                _add(connection, path)

    @functools.wraps(real_async)
    async def connect_async(*arguments: Any, **options: Any) -> Any:
        with traffic.hooked_attempt():
            connection = None
            try:
                connection = await real_async(*arguments, **options)
                return connection
            finally:
                _add(connection, path)

    psycopg.Connection.connect = classmethod(connect)
    psycopg.AsyncConnection.connect = classmethod(connect_async)
    psycopg.connect = psycopg.Connection.connect


def _add(connection: Any, library_path: Any) -> None:
    functions = libpq.library(library_path)
    added = None
    # A test may have given psycopg2 a factory that makes something else than a connection.
    if functions and isinstance(getattr(getattr(connection, "pgconn", connection), "pgconn_ptr", None), int):
        added = DriverConnection(connection, functions)
        Drivers.connections.append(added)
    if Drivers.on_connect:
        Drivers.on_connect(added)


def open_connections() -> list[DriverConnection]:
    """Oldest first."""
    for closed in [each for each in Drivers.connections if not each.raw()]:
        Drivers.connections.remove(closed)
    return list(Drivers.connections)
