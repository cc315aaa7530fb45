"""Keeps the bytecode of libraries that were installed without any. `runner/bytecode.py` reads it.

A runner may only name files. They are compiled here, outside the sandbox and by a Python that runs none of the user's
code, and each result holds the hash of its source. So no candidate can put anything else into the cache.
"""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

from skyd_daemon.execution.interpreter import Interpreter
from skyd_daemon.runner.bytecode import cached_path
from skyd_daemon.runner.user_code import is_within
from skyd_protocol.records import hash_of

_KEPT_SECONDS = 30 * 24 * 60 * 60
_COMPILE_SECONDS = 60
_COMPILE = """
import contextlib, json, py_compile, sys
for source, cached in json.load(sys.stdin).items():
    with contextlib.suppress(OSError):
        py_compile.compile(source, cached, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
"""


class BytecodeCache:
    """The cache of one interpreter, which is a folder within `root`."""

    def __init__(self, root: Path, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self.folder = str(root.resolve() / hash_of(ascii((interpreter.executable, interpreter.version)))[:16])
        self._tried: set[str] = set()
        with contextlib.suppress(OSError):  # the disk is full
            os.makedirs(self.folder, exist_ok=True)
            os.utime(self.folder)

    async def add(self, sources: Iterable[str]) -> None:
        """Compile those of these files that are the interpreter's libraries. Each is tried once."""
        wanted = {path for path in sources if path not in self._tried and self._is_library_module(path)}
        if not wanted:
            return
        self._tried |= wanted
        with contextlib.suppress(OSError, TimeoutError):  # imports are then only slower
            await self._compile({source: cached_path(self.folder, source) for source in wanted})

    def _is_library_module(self, path: str) -> bool:
        is_plain = path.endswith(".py") and path.isprintable() and os.path.normpath(path) == path
        return is_plain and any(is_within(path, library) for library in self._interpreter.libraries)

    async def _compile(self, cached_by_source: dict[str, str]) -> None:
        process = await asyncio.create_subprocess_exec(
            self._interpreter.executable,
            *("-I", "-S", "-B", "-W", "ignore", "-c", _COMPILE),
            stdin=asyncio.subprocess.PIPE,
        )
        try:
            await asyncio.wait_for(process.communicate(msgspec.json.encode(cached_by_source)), _COMPILE_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()


def remove_unused(root: Path) -> None:
    """Remove the caches of the interpreters that have not been used for a month."""
    for folder in root.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)
