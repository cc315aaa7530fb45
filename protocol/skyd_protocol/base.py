"""The two kinds of record on the wire. Both are frozen, and their field names travel in camelCase."""

import msgspec


class Record(msgspec.Struct, frozen=True, rename="camel"):
    """What the daemon says. Readers pass over fields that they do not know, so that fields can be added."""


class Request(Record, frozen=True, forbid_unknown_fields=True):
    """What a client asks for. An unknown field is an error, since ignoring a misspelt limit costs money."""
