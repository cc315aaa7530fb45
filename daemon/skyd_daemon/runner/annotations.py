"""Reads annotations. From Python 3.14 they are evaluated on demand, and may name what only a type checker imports."""

import importlib
import inspect
from typing import Any


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except NameError:
        as_text: dict[str, Any] = {"annotation_format": importlib.import_module("annotationlib").Format.STRING}
        return inspect.signature(function, **as_text)


def annotations_of(kind: type) -> dict[str, Any]:
    try:
        return dict(getattr(kind, "__annotations__", {}))
    except NameError:
        library = importlib.import_module("annotationlib")
        return dict(library.get_annotations(kind, format=library.Format.STRING))
