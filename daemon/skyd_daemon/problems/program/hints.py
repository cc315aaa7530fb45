"""Recognises the errors that come from where an evaluator runs, rather than from its code, and names the fix."""

import re

from skyd_daemon.problems.portable import WRONG_PATH_HINT
from skyd_protocol.specs import Isolation, ProgramSpec

# A scorer may be any command, so all there is to go by is what Python and the kernel print.
_MISSING_MODULE = re.compile(r"No module named ('[^']+')")
_UNSET_VARIABLE = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'.*environ")
_DENIED = re.compile(r".*(Read-only file system|Permission denied|Operation not permitted).*")


def hint(error: str, spec: ProgramSpec) -> str | None:
    """The cause and the fix, as the rest of a sentence, or None if the code itself is at fault."""
    if WRONG_PATH_HINT in error:
        return " ".join(error.split())
    if missing := _MISSING_MODULE.search(error):
        python = spec.host.python or "skyd's Python"
        return f"it imports {missing[1]}, which {python} lacks. Install it there, or name another with --python."
    if unset := _UNSET_VARIABLE.search(error):
        return f"it reads the variable {unset[1]}. Set it, and if it is a secret, pass it with --env {unset[1]}."
    denied = _DENIED.search(error)
    if denied and spec.host.sandbox is not Isolation.OFF:
        return f"{denied[0].strip().rstrip('.')}. It runs in a sandbox: see --allow-write PATH and --sandbox."
    return None
