"""Makes this package importable in a Python that does not have skyd installed.

The package is registered under a name of its own, straight from its folder. Putting the folder's parent on `sys.path`
instead would let the rest of skyd hide the user's modules.
"""

import shlex
from pathlib import Path

from .user_code import RUNNER_FOLDER

PACKAGE = "skyd_runner"

PREAMBLE = f"""
import sys, types
sys.modules["{PACKAGE}"] = types.ModuleType("{PACKAGE}")
sys.modules["{PACKAGE}"].__path__ = [{RUNNER_FOLDER!a}]
"""
"""Source code after which a script can import from `skyd_runner`."""

RUNNER_SCRIPT = f"""
import sys
del sys.path[0]  # the working folder, which `python -c` puts there
{PREAMBLE}
from {PACKAGE}.serve import main
main()
"""
"""The argument of `python -c` that starts a runner."""


def link_package_into(folder: Path) -> None:
    """Make the package importable by any Python that has this folder on its path, such as one that runs tests."""
    (folder / PACKAGE).symlink_to(RUNNER_FOLDER)


def keeping_on_path(command: str, folders: str) -> str:
    """Return a shell line that keeps these folders on Python's path even where it sets that itself."""
    return command.replace("PYTHONPATH=", f"PYTHONPATH={shlex.quote(folders)}:")
