"""Sends messages between the daemon and a runner, and between a runner's processes.

A message is a JSON object behind its length in four bytes. The records of `messages` travel as objects of their fields.
"""

import dataclasses
import json
import struct
import typing
from enum import EnumMeta
from types import UnionType
from typing import Any, BinaryIO

Message = dict[str, Any]

LENGTH = struct.Struct(">I")
MAX_MESSAGE_BYTES = 48 * 1024 * 1024

_NO_DEFAULT = object()

TWICE = "*twice"
"""As a parameter in a recipe: the call is the second with these very objects, which are rearranged after the first."""
VERBOSE = "*verbose"
"""Likewise: every log level is on."""
FAULT = "*fault"
"""Likewise: something that the function calls fails (see `probes.Detour`)."""
FORCE = "*force"
"""Likewise: some conditions have the outcome that is given, whatever they say."""
JUMPING_CLOCK = "*clock"
"""Likewise: the clocks leap ahead at each reading."""
ROWS = "*rows"
"""Likewise, at a site: its databases are varied in one of these ways. With `TWICE`, that is between the calls."""
REVERSED_ROWS = "reversed"
FEWER_ROWS = "fewer"
OTHER_ROWS = "other"
SITE = "*site"
"""Likewise: the call is made within a test, at this site (see `runner.context`)."""
THEN = "*then"
"""Likewise: these steps follow the call (see `function/steps.py`)."""
CIRCUMSTANCES = (TWICE, VERBOSE, FAULT, FORCE, JUMPING_CLOCK, ROWS, SITE, THEN)

AGAIN = "again()"
"""The step that makes the same call once more."""
RETURNED_CODE = "the code that it returns"
"""Stands among a call's private state for the local functions and classes in its result."""

LAZY_GIST = "an iterator"
"""The gist of any iterator."""

IGNORING_PYTEST_DEPRECATIONS = "-Wignore::pytest.PytestDeprecationWarning"
"""A suite that turns warnings into errors would otherwise lose tests to a newer pytest."""

NETWORK = "use the network"
"""What a call that is denied for opening a socket tried to do."""
OWN_DATABASE = "use your own database"
"""How the words start for a call that is denied a database outside a test."""


def attributes(name: str) -> list[str]:
    """Return the attributes that lead from a module to the function with this qualified name.

    The name of a private method is mangled, as Python does it.
    """
    *classes, last = name.split(".")
    if classes and last.startswith("__") and not last.endswith("__"):
        last = f"_{classes[-1].lstrip('_')}{last}"
    return [*classes, last]


def pack(message: object) -> bytes:
    """Return the bytes to send for a dict or a record."""
    body = to_json(message).encode("utf-8", "replace")
    return LENGTH.pack(len(body)) + body


def send(stream: BinaryIO, message: object) -> None:
    stream.write(pack(message))
    stream.flush()


def receive(stream: BinaryIO) -> Message | None:
    """Wait for the next message. Return None if the other side has gone."""
    header = stream.read(LENGTH.size)
    if len(header) < LENGTH.size:
        return None
    message: Message = json.loads(stream.read(LENGTH.unpack(header)[0]))
    return message


def to_json(value: object) -> str:
    """Return the JSON text of a value that may contain records."""
    return json.dumps(value, ensure_ascii=False, default=encode)


def encode(value: Any) -> Any:
    """Turn a record or a set into something that JSON has. Fields that are at their defaults are left out."""
    if isinstance(value, frozenset):
        return list(value)
    # A dataclass keeps its fields' defaults as class attributes.
    record_type = type(value)
    return {name: field for name, field in vars(value).items() if field != getattr(record_type, name, _NO_DEFAULT)}


def decode(annotation: Any, value: Any) -> Any:
    """Turn parsed JSON into a value of the annotated type.

    This handles only what requests contain: records, enums, lists of records, and `X | None`. It checks nothing, since
    requests come from the daemon. Replies come from the user's code, and the daemon decodes those with msgspec.
    """
    if isinstance(annotation, EnumMeta):
        return annotation(value)
    if not isinstance(value, (dict, list)):
        return value
    if isinstance(annotation, UnionType):
        annotation = typing.get_args(annotation)[0]
    if isinstance(value, list):
        (item_type,) = typing.get_args(annotation)
        if dataclasses.is_dataclass(item_type):
            return [_decode_record(item_type, item) for item in value]
    elif dataclasses.is_dataclass(annotation):
        return _decode_record(annotation, value)
    return value


def _decode_record(record_type: Any, message: Message) -> Any:
    fields = record_type.__dataclass_fields__
    return record_type(**{name: decode(fields[name].type, value) for name, value in message.items()})


def has_node(recipe: str, *tags: str) -> bool:
    """Whether a recipe, as JSON text, has a node with one of these keys. Within a text, the quotes would be escaped."""
    return any(f'"{tag}": ' in recipe for tag in tags)
