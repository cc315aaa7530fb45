"""Reads signatures and annotations, even those that cannot be evaluated.

From Python 3.14, annotations are evaluated only when they are asked for. That fails if one names something that is
imported only for a type checker. They are then read as text instead.
"""

import importlib
import inspect
import sys
from typing import Any

_ANNOTATIONS_ARE_LAZY = sys.version_info >= (3, 14)


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except Exception:
        if not _ANNOTATIONS_ARE_LAZY:
            raise
    annotationlib = importlib.import_module("annotationlib")
    as_text: dict[str, Any] = {"annotation_format": annotationlib.Format.STRING}
    return inspect.signature(function, **as_text)


def annotations_of(kind: type) -> dict[str, Any]:
    """The annotations of a class's attributes, by name."""
    try:
        return dict(getattr(kind, "__annotations__", {}))
    except Exception:
        if not _ANNOTATIONS_ARE_LAZY:
            raise
    annotationlib = importlib.import_module("annotationlib")
    return dict(annotationlib.get_annotations(kind, format=annotationlib.Format.STRING))
