"""Recognises the errors that come from where an evaluator runs, rather than from its code, and names the fix."""

import re

from skyd_daemon.problems.portable import WRONG_PATH_HINT
from skyd_protocol.fixes import Explanation, Setting, advice
from skyd_protocol.specs import Isolation, ProgramSpec

# A scorer may be any command, so all there is to go by is what Python and the kernel print.
_MISSING_MODULE = re.compile(r"No module named ('[^']+')")
_UNSET_VARIABLE = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'.*environ")
_KEY_OF_A_MODEL = re.compile(r"\b([A-Z][A-Z0-9_]*_(?:API_KEY|API_TOKEN|AUTH_TOKEN))\b|resolve authentication method")
_DENIED = re.compile(r".*(Read-only file system|Permission denied|Operation not permitted).*")


def hint(error: str, spec: ProgramSpec) -> Explanation | None:
    """Return the cause, as the rest of a sentence, and its fix. Return None if the code itself is at fault."""
    if WRONG_PATH_HINT in error:
        return Explanation(" ".join(error.split()))
    if missing := _MISSING_MODULE.search(error):
        python = spec.host.python or "skyd's Python"
        fix = advice("Install it there, or name another with ", Setting("python"), ".", refers_to_cause=True)
        return Explanation(f"it imports {missing[1]}, which {python} lacks.", fix)
    if unset := _UNSET_VARIABLE.search(error):
        fix = advice(
            "Set it, and if it is a secret, pass it with ", Setting("env", unset[1]), ".", refers_to_cause=True
        )
        return Explanation(f"it reads the variable {unset[1]}.", fix)
    key = _KEY_OF_A_MODEL.search(error)
    if key and key[1] not in spec.host.passed:
        fix = advice("skyd withholds keys from it. Pass this one with ", Setting("env", key[1] or "NAME"), ".")
        return Explanation(f"it calls a model, and lacks {key[1] or 'its key'}.", fix)
    denied = _DENIED.search(error)
    if denied and spec.host.sandbox is not Isolation.OFF:
        allow_write = Setting("allow-write", "PATH")
        fix = advice("It runs in a sandbox: see ", allow_write, " and ", Setting("sandbox"), ".", refers_to_cause=True)
        return Explanation(f"{denied[0].strip().rstrip('.')}.", fix)
    return None
