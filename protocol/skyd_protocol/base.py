"""The two kinds of record on the wire. Both are frozen, and their field names travel in camelCase."""

from collections.abc import Iterator
from typing import Any

import msgspec


class Record(msgspec.Struct, frozen=True, rename="camel"):
    """What the daemon sends. Readers ignore fields that they do not know, so that fields can be added."""


class Request(Record, frozen=True):
    """What a client asks for. The daemon refuses an unknown field, since ignoring a misspelt limit costs money.

    That check is `unknown_fields`, and is not part of decoding, since replies and events carry these records back to
    clients that may be older.
    """


def unknown_fields(sent: Any, decoded: Any) -> Iterator[str]:
    """Yield the dotted name of each key in the `sent` data for which the `decoded` request has no field."""
    if isinstance(decoded, tuple):
        for sent_item, decoded_item in zip(sent, decoded, strict=True):
            yield from unknown_fields(sent_item, decoded_item)
    elif isinstance(decoded, Request):
        attributes = dict(zip(decoded.__struct_encode_fields__, decoded.__struct_fields__, strict=True))
        for key, value in sent.items():
            if key in attributes:
                for inner_key in unknown_fields(value, getattr(decoded, attributes[key])):
                    yield f"{key}.{inner_key}"
            elif key != decoded.__struct_config__.tag_field:
                yield key
