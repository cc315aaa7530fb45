"""A real PostgreSQL on loopback and on a socket. The fixtures `postgres` and `database` give tests one."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.support.installed import lacking


@dataclass(frozen=True)
class Postgres:
    port: int
    folder: Path
    """Where its socket is."""
    name: str = "postgres"
    """The database."""
    user: str = "tester"
    password: str = "not-a-secret"

    @property
    def address(self):
        return f"localhost:{self.port}"

    @property
    def socket(self):
        return str(self.folder / f".s.PGSQL.{self.port}")

    def dsn(self, host="localhost"):
        return f"host={host} port={self.port} dbname={self.name} user={self.user} password={self.password}"

    def run(self, sql):
        """Commit the statements, and return the first one's rows."""
        with psycopg.connect(self.dsn(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


def programs():
    """The folder with the server's programs. Debian keeps them off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("postgres")
    return Path(found or lacking("PostgreSQL is not installed; .ci/run shows how to get it")).parent


@contextlib.contextmanager
def running_postgres():
    # Unlike pytest's folders, this one has a path that is short enough for a socket, and another user can reach it.
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        server = Postgres(_free_port(), Path(name))
        options = {"cwd": name, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL, **_give_away_if_root(name)}
        (server.folder / "password").write_text(server.password)
        (server.folder / "password").chmod(0o644)
        setup = ["--username", server.user, "--pwfile", "password", "--auth", "scram-sha-256", "--encoding", "UTF8"]
        subprocess.run([programs() / "initdb", "--no-sync", *setup, "data"], check=True, **options)
        command = [programs() / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(server.port), "-k", name]
        with subprocess.Popen(command, **options) as process:
            try:
                _wait_until_ready(server, process)
                yield server
            finally:
                process.send_signal(signal.SIGINT)  # it ends its sessions, waits for them, and exits


def _give_away_if_root(folder):
    """The server refuses to run as root. Return the options that start it as the folder's new owner."""
    if os.getuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_until_ready(server, process):
    while psycopg.pq.PGconn.ping(server.dsn(server.folder).encode()) != psycopg.pq.Ping.OK:
        with contextlib.suppress(subprocess.TimeoutExpired):
            pytest.fail(f"PostgreSQL exited with status {process.wait(0.05)}")
