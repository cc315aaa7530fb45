"""Whether a function's file, as it is on disk, still has the function that a search started from."""

from importlib.util import decode_source
from pathlib import Path

from skyd_protocol.outline import Original, Outline
from skyd_protocol.specs import FunctionSpec


def why_stale(spec: FunctionSpec, name: str) -> str | None:
    path = Path(spec.path)
    try:
        outline = Outline(decode_source(path.read_bytes()))
    except FileNotFoundError:
        return f"{path.name} has been moved or deleted"
    except (OSError, SyntaxError, UnicodeError):
        return f"{path.name} can no longer be read"
    if not (original := Original.of(spec, name)):
        return None
    if not (found := outline.find(original)):
        return f"{path.name} no longer has {name}"
    return None if found.text == original.function.text else f"{name} has changed in {path.name}"


def holds(path: str, original: Original) -> bool:
    """Whether that file has the function just as it was."""
    try:
        found = Outline(decode_source(Path(path).read_bytes())).find(original)
    except (OSError, SyntaxError, UnicodeError):
        return False
    return found is not None and found.text == original.function.text
