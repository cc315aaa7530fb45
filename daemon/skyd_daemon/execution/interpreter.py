"""Asks the user's Python where it lives, which the sandbox must know before it can start one."""

import asyncio
import contextlib
import os
from pathlib import Path

import msgspec

from skyd_daemon.execution.stamps import Stamps, stamps_of
from skyd_daemon.runner.user_code import RUNNER_FOLDER
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Setting, advice

_OLDEST_VERSION = (3, 10)
_PROBE_SECONDS = 30

# Written for any Python 3, so that one that is too old can still say so. It also compiles the runner, which the
# sandbox cannot write bytecode for, and which would otherwise take twice as long to start.
_PROBE = """
import sys
del sys.path[0]
import compileall, glob, json, os, site
from urllib.parse import unquote
prefixes = [sys.prefix, sys.base_prefix]
installation = [sys.executable, os.path.join(sys.prefix, "pyvenv.cfg"), site.getusersitepackages()]
libraries, editable, added = [], [], []
for folder in sys.path:
    if folder.endswith("-packages") or folder.startswith(os.path.join(sys.base_prefix, "lib")):
        libraries.append(folder)
        installation += [folder] + glob.glob(os.path.join(glob.escape(folder), "*.pth"))
    else:
        added.append(folder)
    for name in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "direct_url.json")):
        with open(name) as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            editable.append(unquote(origin["url"][len("file://"):]))
if sys.version_info >= (3, 10) and os.access(sys.argv[1], os.W_OK):
    compileall.compile_dir(sys.argv[1], quiet=2)
print()
print(json.dumps({
    "executable": sys.executable,
    "version": sys.version_info[:2],
    "paths": prefixes + sys.path + editable,
    "installation": installation,
    "source_folders": added + editable,
    "libraries": libraries,
}))
"""


class Interpreter(msgspec.Struct, frozen=True):
    """A Python interpreter."""

    executable: str
    version: tuple[int, int]
    paths: tuple[str, ...]
    """Every folder that it needs to start and to import, including projects that are installed as editable."""
    installation: tuple[str, ...] = ()
    """The files and folders that change when it is replaced, or when a package is installed or removed."""
    source_folders: tuple[str, ...] = ()
    """The folders outside its installation that it imports from, whose code may be edited at any time."""
    libraries: tuple[str, ...] = ()
    """The folders of its standard library and its installed packages."""


_known: dict[str, tuple[Interpreter, Stamps]] = {}


async def probe(python: str) -> Interpreter:
    """Learn about a Python. Raise `BadProblem` if it does not run or is too old.

    It is run again only when its installation has changed, unless it is a launcher that may pick another Python.
    """
    if python in _known:
        known, stamps = _known[python]
        if await asyncio.to_thread(stamps_of, stamps) == stamps:
            return known
    found = await _ask(python)
    if found.executable == python:
        _known[python] = found, await asyncio.to_thread(stamps_of, found.installation)
    return found


async def _ask(python: str) -> Interpreter:
    fix = advice("Name the project's Python with ", Setting("python"), ".")
    try:
        process = await asyncio.create_subprocess_exec(
            python,
            "-B",
            "-c",
            _PROBE,
            RUNNER_FOLDER,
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
