"""Reads annotations. From Python 3.14 they are evaluated on demand, and may name what only a type checker imports."""

import importlib
import inspect
import sys
from typing import Any

_ARE_LAZY = sys.version_info >= (3, 14)


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except Exception:
        if not _ARE_LAZY:
            raise
    as_text: dict[str, Any] = {"annotation_format": importlib.import_module("annotationlib").Format.STRING}
    return inspect.signature(function, **as_text)


def annotations_of(kind: type) -> dict[str, Any]:
    try:
        return dict(getattr(kind, "__annotations__", {}))
    except Exception:
        if not _ARE_LAZY:
            raise
    library = importlib.import_module("annotationlib")
    return dict(library.get_annotations(kind, format=library.Format.STRING))
