"""A real daemon in a folder of its own, and the `skyd` command pointed at it."""

import contextlib
import json
import os
import select
import signal
import sqlite3
import subprocess
import sys
import zlib
from pathlib import Path

from tests.support.wire import Wire


def wait_for_exit(pid):
    with contextlib.suppress(ProcessLookupError):
        descriptor = os.pidfd_open(pid)
        assert select.select([descriptor], [], [], 30)[0], f"process {pid} lives on"
        os.close(descriptor)


def descendants(pid):
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listing in listings for child in listing.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


def resident_megabytes(pid, peak=False):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6


class Skyd:
    """Its environment holds nothing of the developer's: no key, proxy, setting or virtual environment."""

    def __init__(self, folder, python=sys.executable, **environment):
        self.command = [str(python), "-m", "skyd"]
        self.home = folder / "skyd"
        (folder / "user").mkdir(parents=True)
        self.environment = {
            "PATH": f"{Path(python).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(folder / "user"),
            "SKYD_HOME": str(self.home),
            "LANG": "C.UTF-8",
            **environment,
        }

    def spawn(self, *arguments, cwd=None, env=None, command=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [*(self.command if command is None else command), *map(str, arguments)]
        return subprocess.Popen(command, cwd=cwd, env=self.environment | (env or {}), text=True, **options)

    def run(self, *arguments, status=0, **options):
        with self.spawn(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.kill()
        assert process.returncode == status, f"{stdout}\n{stderr}"
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def start(self):
        return self.json("daemon", "start")["pid"]

    def connect(self):
        return Wire(str(self.home / "daemon.sock"))

    def has_stored(self, secret):
        """In any of its files, or in one of the journal's compressed texts."""
        with contextlib.closing(sqlite3.connect(f"file:{self.home}/journal.sqlite?mode=ro", uri=True)) as journal:
            query = "SELECT body FROM texts UNION ALL SELECT body FROM pieces"
            texts = [zlib.decompress(body) for (body,) in journal.execute(query) if body]
        files = [each.read_bytes() for each in self.home.rglob("*") if each.is_file()]
        return any(secret.encode() in each for each in (*texts, *files))

    def processes(self):
        """All that have its home folder, wherever they now hang in the tree."""
        mark, found = f"HOME={self.environment['HOME']}".encode(), []
        for each in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                found += [int(each.name)] * (mark in (each / "environ").read_bytes().split(b"\0"))
        return found

    def kill(self):
        pid = self.start()
        os.kill(pid, signal.SIGKILL)
        wait_for_exit(pid)

    def stop(self):
        with self.spawn("daemon", "status", "--json") as asking:
            pid = json.loads(asking.communicate()[0]).get("pid")
        if pid:
            os.kill(pid, signal.SIGTERM)
            wait_for_exit(pid)
