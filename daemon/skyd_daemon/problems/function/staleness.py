"""Whether a file on disk still has the function that a search started from. Everything here blocks."""

from importlib.util import decode_source
from pathlib import Path

from skyd_protocol.outline import Original, Outline
from skyd_protocol.specs import FunctionSpec

_UNREADABLE = (OSError, SyntaxError, UnicodeError)


def why_stale(spec: FunctionSpec, name: str) -> str | None:
    """How the function's own file has changed under it, if it has."""
    path = Path(spec.path)
    try:
        outline = _read_outline(path)
    except FileNotFoundError:
        return f"{path.name} has been moved or deleted"
    except _UNREADABLE:
        return f"{path.name} can no longer be read"
    original = Original.of(spec, name)
    if original is None:
        return None
    current = outline.find(original)
    if current is None:
        return f"{path.name} no longer has {name}"
    if current.text != original.function.text:
        return f"{name} has changed in {path.name}"
    return None


def is_unchanged_in(path: str, spec: FunctionSpec, name: str) -> bool:
    """Whether this other file has the function just as it was."""
    original = Original.of(spec, name)
    if original is None:
        return False
    try:
        current = _read_outline(Path(path)).find(original)
    except _UNREADABLE:
        return False
    return current is not None and current.text == original.function.text


def _read_outline(path: Path) -> Outline:
    return Outline(decode_source(path.read_bytes()))
