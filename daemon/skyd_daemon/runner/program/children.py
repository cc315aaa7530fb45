"""Lets the Pythons that an evaluator starts use the cache of bytecode too. Many run each program in a new one.

They get a `sitecustomize`, and list what they had to compile in a file in their job's scratch folder.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from .. import bootstrap, bytecode

_LIST_VARIABLE = "SKYD_COMPILED"
_LIST_NAME = ".skyd-compiled"
_LONGEST_LIST_BYTES = 1 << 18

# Any Python may be started, so its syntax is the oldest.
_SITECUSTOMIZE = """
import os, sys

def report(path):
    try:
        with open(os.environ[{variable!a}], "ab") as file:
            file.write(os.fsencode(path) + b"\\n")
    except (KeyError, OSError):
        pass

if (sys.prefix, sys.version) == {interpreter!a}:
    exec({preamble!a})
    from {package} import bytecode
    bytecode.use_cache({folder!a}, {libraries!a}, report)

# The installation may have a sitecustomize of its own.
sys.path.remove(os.path.dirname(__file__))
this_module = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this_module
"""


def share_cache() -> None:
    """Call this in the subject, before it loads the user's code. It changes nothing if all packages have bytecode."""
    cache = bytecode.CachedSourceFileLoader
    if not any(map(_has_package_without_bytecode, cache.libraries)):
        return
    folder = tempfile.mkdtemp()
    text = _SITECUSTOMIZE.format(
        variable=_LIST_VARIABLE,
        interpreter=(sys.prefix, sys.version),
        preamble=bootstrap.PREAMBLE,
        package=bootstrap.PACKAGE,
        folder=cache.folder,
        libraries=cache.libraries,
    )
    Path(folder, "sitecustomize.py").write_text(text, "ascii")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))


def _has_package_without_bytecode(library: str) -> bool:
    modules = [*Path(library).glob("*/__init__.py"), *Path(library).glob("*.py")]
    return not all((module.parent / "__pycache__").exists() for module in modules)


def begin_job() -> None:
    os.environ[_LIST_VARIABLE] = os.path.join(os.environ["TMPDIR"], _LIST_NAME)


def report_compiled(job_scratch: str) -> None:
    """Pass on what a job's Pythons have compiled. The job may have put anything in place of the list."""
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
    with contextlib.suppress(OSError), open(os.open(os.path.join(job_scratch, _LIST_NAME), flags), "rb") as file:
        for line in set((file.read(_LONGEST_LIST_BYTES) or b"").splitlines()):
            bytecode.note_compiled(os.fsdecode(line))
