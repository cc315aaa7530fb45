"""The two kinds of record on the wire. Both are frozen, and their field names travel in camelCase."""

from collections.abc import Iterator
from typing import Any

import msgspec


class Record(msgspec.Struct, frozen=True, rename="camel"):
    """What the daemon says. Readers pass over fields that they do not know, so that fields can be added."""


class Request(Record, frozen=True):
    """What a client asks for. The daemon refuses an unknown field, since ignoring a misspelt limit costs money.

    Decoding does not, because replies and events repeat these records to clients that may be older.
    """


def unknown_fields(sent: Any, decoded: Any) -> Iterator[str]:
    """The keys in what was `sent` for which the requests `decoded` from it have no field."""
    if isinstance(decoded, Request):
        names = dict(zip(decoded.__struct_encode_fields__, decoded.__struct_fields__, strict=True))
        for key, value in sent.items():
            if key in names:
                yield from (f"{key}.{inner}" for inner in unknown_fields(value, getattr(decoded, names[key])))
            elif key != decoded.__struct_config__.tag_field:
                yield key
    elif isinstance(decoded, tuple):
        for pair in zip(sent, decoded, strict=True):
            yield from unknown_fields(*pair)
