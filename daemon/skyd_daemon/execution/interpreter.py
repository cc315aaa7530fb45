"""Asks the user's Python where it lives, which the sandbox must know before it can start one."""

import asyncio
import contextlib
import os
from pathlib import Path

import msgspec

from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Setting, advice

_OLDEST_VERSION = (3, 10)
_PROBE_SECONDS = 30

# Written for any Python 3, so that one that is too old can still say so.
_PROBE = """
import sys
del sys.path[0]
import glob, json, os
from urllib.parse import unquote
paths = [sys.prefix, sys.base_prefix] + sys.path
for folder in sys.path:
    for name in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "direct_url.json")):
        with open(name) as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            paths.append(unquote(origin["url"][len("file://"):]))
print()
print(json.dumps({"executable": sys.executable, "version": sys.version_info[:2], "paths": paths}))
"""


class Interpreter(msgspec.Struct, frozen=True):
    """A Python interpreter."""

    executable: str
    version: tuple[int, int]
    paths: tuple[str, ...]
    """Every folder that it needs to start and to import, including projects that are installed as editable."""


async def probe(python: str) -> Interpreter:
    """Run a Python to learn about it. Raise `BadProblem` if it does not run or is too old."""
    fix = advice("Name the project's Python with ", Setting("python"), ".")
    try:
        process = await asyncio.create_subprocess_exec(
            python,
            "-B",
            "-c",
            _PROBE,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            cwd="/",
        )
    except OSError as error:
        raise BadProblem(f"Cannot run {python}: {error.strerror}.", fix) from error
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _PROBE_SECONDS)
        last_line = output.rstrip().rpartition(b"\n")[2]  # start-up files may have printed something before it
        found = msgspec.json.decode(last_line, type=Interpreter)
    except (TimeoutError, msgspec.DecodeError) as error:
        raise BadProblem(f"{python} does not answer as a Python 3 interpreter would.", fix) from error
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if found.version < _OLDEST_VERSION:
        raise BadProblem(f"{python} is Python {found.version[0]}.{found.version[1]}; skyd needs 3.10 or later.", fix)
    return msgspec.structs.replace(found, paths=(*found.paths, *_folders_of_links(Path(found.executable))))


def _folders_of_links(executable: Path) -> list[str]:
    """Return the folder of each symbolic link on the way to the real executable."""
    folders = [str(executable.parent)]
    while executable.is_symlink():
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
        folders.append(str(executable.parent))
    return folders
