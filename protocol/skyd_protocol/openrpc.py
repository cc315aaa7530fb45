"""Describes the protocol as an OpenRPC document, generated from the records."""

from collections.abc import Iterable
from typing import Any

import msgspec

from skyd_protocol import __version__, errors, methods
from skyd_protocol.events import Event
from skyd_protocol.methods import Method

_COMPONENTS = "#/components/schemas/"


def document(served: Iterable[Method[Any, Any]]) -> dict[str, Any]:
    """OpenRPC has no place for what a server sends unasked, so that stands under `x-` keys."""
    ours = list(served)
    theirs: list[Method[Any, Any]] = [methods.EVALUATE, methods.PICK, methods.CHOOSE]
    types = [Event, *(kind for method in ours + theirs for kind in (method.params, method.result))]
    found, components = msgspec.json.schema_components(types, ref_template=_COMPONENTS + "{name}")
    schemas = dict(zip(types, found, strict=True))

    def describe(method: Method[Any, Any]) -> dict[str, Any]:
        params = components[schemas[method.params]["$ref"].removeprefix(_COMPONENTS)]
        return {
            "name": method.name,
            "summary": method.summary,
            "paramStructure": "by-name",
            "params": [
                {"name": name, "required": name in params["required"], "schema": schema}
                for name, schema in sorted(params["properties"].items(), key=lambda p: p[0] not in params["required"])
            ],
            "result": {"name": "result", "schema": schemas[method.result]},
        }

    return {
        "openrpc": "1.3.2",
        "info": {"title": "skyd", "version": __version__},
        "methods": list(map(describe, ours)),
        "components": {
            "schemas": components,
            "errors": {kind.__name__: {"code": code, "message": kind.__doc__} for code, kind in errors.BY_CODE.items()},
        },
        "x-notifications": {methods.EVENT_NOTIFICATION: schemas[Event]},
        "x-client-methods": list(map(describe, theirs)),
    }
