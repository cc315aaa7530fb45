"""Writes an input as the call that a person would type."""

import json
import math

from skyd_daemon.problems.function.calls import Domain, Label
from skyd_daemon.problems.function.inputs import shapes
from skyd_daemon.problems.function.inputs.shapes import Recipe

WIDTH = 200


def label(call: Label) -> str:
    return clipped(_call(call.domain, call.recipe))


def clipped(text: str) -> str:
    """Short enough to read, and without the lone surrogates that no encoding on the wire can carry."""
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if len(text) <= WIDTH else f"{text[: WIDTH - 3]}..."


def _call(domain: Domain, recipe: str) -> str:
    arguments = dict(json.loads(recipe))
    callee, written, positional = domain.name, [], True
    for field in shapes.read_parameters(domain.parameters):
        if field.name not in arguments:
            positional = False
            continue
        value = _source(arguments[field.name])
        if field.role in ("self", "property"):
            callee = f"{value}.{domain.name.rpartition('.')[2]}"
            if field.role == "property":
                return callee
        elif field.role.startswith("var_"):
            written.append(("*" if field.role == "var_positional" else "**") + value)
        else:
            written.append(value if positional and field.role != "keyword_only" else f"{field.name}={value}")
    return f"{callee}({', '.join(written)})"


def _source(recipe: Recipe) -> str:
    match recipe:
        case list():
            return f"[{_joined(recipe)}]"
        case float() if not math.isfinite(recipe):
            return f"float('{recipe}')"
        case {"tuple": items}:
            return f"({_joined(items)}{',' * (len(items) == 1)})"
        case {"set": items} if items:
            return f"{{{_joined(items)}}}"
        case {"dict": pairs}:
            return "{" + ", ".join(f"{_source(key)}: {_source(value)}" for key, value in pairs) + "}"
        case {"bytes": text}:
            return repr(text.encode("latin-1"))
        case {"shown": str(text)} | {"name": str(text)}:
            return text if "shown" in recipe else text.partition(":")[2]
        case {"new": name, "with": pairs} | {"object": name, "with": pairs}:
            return f"{name.partition(':')[2]}({', '.join(f'{key}={_source(value)}' for key, value in pairs)})"
        case dict():
            kind, items = next(iter(recipe.items()))
            return f"{kind}({_source(items)})"
    return repr(recipe)


def _joined(items: list[Recipe]) -> str:
    return ", ".join(map(_source, items))
