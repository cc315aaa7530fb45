"""Keeps code that runs outside a test from the developer's own databases, whether or not there is a sandbox.

It wraps the functions by which drivers connect. An audit hook would slow the timed calls, and would not see a driver
that is written in C. A call that is refused has no answer, even if it catches the error.

A SQLite file in the scratch folder is the code's own. One that is the project's data, or a library's, is opened
read-only. Any other is the developer's. Many modules open that one and create their tables as they are imported, so
an import gets an empty database in memory in its place, which no call may use.
"""

import contextlib
import functools
import os
import socket
import stat
import sys
import traceback
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from ..effects.after_import import after_import
from ..errors import deny
from ..messages.preparation import Preparation
from ..user_code import in_project, is_within, package_of
from ..wire import OWN_DATABASE

# This is read as the runner starts. Each fork has a temporary folder of its own within this one.
_SCRATCH = os.environ.get("TMPDIR")

_COMPILED_DRIVERS = {
    "psycopg": ("connect", "Connection.connect", "AsyncConnection.connect"),
    "psycopg2": ("connect", "_connect"),
    "MySQLdb.connections": ("Connection.__init__",),
    "mysql.connector.abstracts": ("MySQLConnectionAbstract.connect",),
    "mariadb": ("connect",),
    "oracledb": ("connect", "connect_async", "create_pool", "create_pool_async"),
    "pymssql": ("connect",),
    "pyodbc": ("connect",),
}
"""The functions by which each driver connects, if it does that without Python's sockets."""
_PYTHON_DRIVERS = (
    *("asyncpg", "pg8000", "aiomysql", "asyncmy", "pymysql", "pytds"),
    *("cassandra", "clickhouse_driver", "neo4j", "pymemcache", "pymongo", "redis", "valkey"),
)
_STATEMENT_METHODS = ("execute", "executemany", "executescript")


class OwnDatabases:
    """The guard. Once installed, it stays for the life of the process and of its forks."""

    def __init__(self, root: str, preparation: Preparation) -> None:
        self.replaced: list[str] = []
        """The files in whose place the import got an empty database."""
        self._root = root
        self._preparation = preparation
        self._is_importing = False

    def install(self) -> None:
        for name, functions in _COMPILED_DRIVERS.items():
            after_import(name, functools.partial(_guard_driver, functions))
        after_import("sqlite3", self._guard_sqlite)
        after_import("django.db.backends.base.base", _guard_django)
        for method in ("connect", "connect_ex"):
            setattr(socket.socket, method, _unless_for_driver(getattr(socket.socket, method)))

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        self._is_importing = True
        try:
            yield
        finally:
            self._is_importing = False

    def _guard_sqlite(self, sqlite: Any) -> None:
        real_connect = sqlite.connect

        @functools.wraps(real_connect)
        def connect(database: Any, *arguments: Any, **options: Any) -> Any:
            path, asks_read_only = _sqlite_file(database)
            if path is None or (_SCRATCH and is_within(path, os.path.realpath(_SCRATCH))):
                return real_connect(database, *arguments, **options)
            if self._is_data(path, asks_read_only):
                # With `immutable`, SQLite leaves no lock or log beside the file.
                uri = f"{Path(path).as_uri()}?mode=ro&immutable=1"
                return real_connect(uri, *arguments, **options | {"uri": True})
            name = os.path.relpath(path, self._root) if is_within(path, self._root) else path
            if not self._is_importing:
                _refuse(sqlite.OperationalError, name)
            self.replaced.append(name)
            factory = self._stand_in_class(sqlite, options.get("factory", sqlite.Connection), name)
            return real_connect(":memory:", *arguments, **options | {"factory": factory})

        sqlite.connect = sqlite.dbapi2.connect = connect

    def _is_data(self, path: str, asks_read_only: bool) -> bool:
        """Whether a SQLite file is there to be read. If git does not track it, only being read-only shows that."""
        if not os.path.isfile(path):
            return False
        if not in_project(path, self._root):
            return "-packages" + os.sep in path or is_within(path, os.path.join(sys.base_prefix, "share"))
        name = Path(os.path.relpath(path, self._root))
        if str(name) in self._preparation.checked_in_databases:
            return True
        if any(str(part) in self._preparation.ignored for part in (name, *name.parents)):
            return False
        return asks_read_only or not os.stat(path).st_mode & stat.S_IWUSR

    def _stand_in_class(self, sqlite: Any, connection_class: type, name: str) -> type:
        """A class of connections that refuse every statement once the import is over."""

        def guarded(real: Callable[..., Any]) -> Callable[..., Any]:
            def method(*arguments: Any, **options: Any) -> Any:
                if not self._is_importing:
                    _refuse(sqlite.OperationalError, name)
                return real(*arguments, **options)

            return method

        def guarded_methods(base: type) -> dict[str, Any]:
            return {method: guarded(getattr(base, method)) for method in _STATEMENT_METHODS}

        cursor_class = type("Cursor", (sqlite.Cursor,), guarded_methods(sqlite.Cursor))

        def cursor(connection: Any, factory: type = cursor_class) -> Any:
            return sqlite.Connection.cursor(connection, factory)

        return type("Connection", (connection_class,), {**guarded_methods(connection_class), "cursor": guarded(cursor)})


def _sqlite_file(database: Any) -> tuple[str | None, bool]:
    """The file that `sqlite3.connect` opens, or None if it opens none, and whether it is asked for as read-only."""
    name = os.fsdecode(database)
    query: dict[str, str] = {}
    if name.startswith("file:"):
        uri = urllib.parse.urlsplit(name)
        name, query = urllib.parse.unquote(uri.path), dict(urllib.parse.parse_qsl(uri.query))
    if name in ("", ":memory:") or query.get("mode") == "memory" or query.get("vfs") == "memdb":
        return None, False
    return os.path.realpath(name), query.get("mode") == "ro" or "immutable" in query


def _guard_django(backends: Any) -> None:
    """Only a test gets a database from Django. Even one in memory lacks its tables, and nothing watches what it holds.

    A second database that is a SQLite file may be the project's data, which the guard on `sqlite3` decides.
    """
    real_connect = backends.BaseDatabaseWrapper.connect

    @functools.wraps(real_connect)
    def connect(wrapper: Any) -> None:
        may_be_data = wrapper.alias != "default" and wrapper.vendor == "sqlite" and not wrapper.is_in_memory_db()
        if not may_be_data:
            _refuse(sys.modules["django.db.utils"].OperationalError, "through Django")
        real_connect(wrapper)

    backends.BaseDatabaseWrapper.connect = connect


def _guard_driver(functions: tuple[str, ...], driver: Any) -> None:
    package = package_of(driver.__name__)

    def connect(*_arguments: Any, **_options: Any) -> NoReturn:
        _refuse(getattr(sys.modules[package], "OperationalError", ConnectionRefusedError), f"through {package}")

    for function in functions:
        *classes, name = function.split(".")
        with contextlib.suppress(AttributeError):  # this release of the driver lacks the class
            setattr(functools.reduce(getattr, classes, driver), name, connect)


def _unless_for_driver(real_connect: Callable[..., Any]) -> Callable[..., Any]:
    """Other connections are left to the sandbox, which may let an import download what it needs."""

    @functools.wraps(real_connect)
    def connect(connection: socket.socket, address: Any) -> Any:
        for frame, _ in traceback.walk_stack(sys._getframe()):
            package = package_of(str(frame.f_globals.get("__name__")))
            if package in _PYTHON_DRIVERS:
                _refuse(ConnectionRefusedError, f"through {package}")
        return real_connect(connection, address)

    return connect


def _refuse(error_class: type[Exception], which: str) -> NoReturn:
    """The error is of the driver's own class, since code that can start without its database catches that."""
    deny(error_class, f"{OWN_DATABASE} ({which})")
