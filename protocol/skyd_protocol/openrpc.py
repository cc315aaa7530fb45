"""Describes the protocol as an OpenRPC document, generated from the records."""

from collections.abc import Iterable
from typing import Any

import msgspec

from skyd_protocol import __version__, errors, methods
from skyd_protocol.events import Event
from skyd_protocol.methods import Method

_COMPONENTS = "#/components/schemas/"


def document(served: Iterable[Method[Any, Any]]) -> dict[str, Any]:
    """Return the document. OpenRPC has no place for what a server sends unasked, so that stands under `x-` keys."""
    daemon_methods = list(served)
    client_methods: list[Method[Any, Any]] = [methods.EVALUATE, methods.PICK, methods.CHOOSE]
    types: list[Any] = [Event]
    for method in daemon_methods + client_methods:
        types += [method.params, method.result]
    type_schemas, components = msgspec.json.schema_components(types, ref_template=_COMPONENTS + "{name}")
    schemas = dict(zip(types, type_schemas, strict=True))

    def describe(method: Method[Any, Any]) -> dict[str, Any]:
        record = components[schemas[method.params]["$ref"].removeprefix(_COMPONENTS)]
        params = [
            {"name": name, "required": name in record["required"], "schema": schema}
            for name, schema in record["properties"].items()
        ]
        params.sort(key=lambda param: not param["required"])  # OpenRPC wants the required ones first
        return {
            "name": method.name,
            "summary": method.summary,
            "paramStructure": "by-name",
            "params": params,
            "result": {"name": "result", "schema": schemas[method.result]},
        }

    described_errors = {
        error.__name__: {"code": code, "message": error.__doc__} for code, error in errors.BY_CODE.items()
    }
    return {
        "openrpc": "1.3.2",
        "info": {"title": "skyd", "version": __version__},
        "methods": [describe(method) for method in daemon_methods],
        "components": {"schemas": components, "errors": described_errors},
        "x-notifications": {methods.EVENT_NOTIFICATION: schemas[Event]},
        "x-client-methods": [describe(method) for method in client_methods],
    }
