"""The limits on what a client may send and hold. Each lies well above what real use needs."""

from typing import Any

import msgpack

from skyd_protocol.errors import InvalidRequest, OverLimit, ParseError
from skyd_protocol.framing import Encoding, Frame

CONNECTIONS = 1000
SUBSCRIPTIONS = 256
REQUESTS_IN_PROGRESS = 10_000
BATCH = 1000
UNREAD_BYTES = 256 << 20
BODY_BYTES_BEFORE_TOKEN = 64 << 10
"""The largest message that a TCP client may send before it has given the token."""

_DEPTH = 64
_VALUES = 1_000_000
_CHARACTERS = 2_000_000
_FIELDS_OF_ANY_LENGTH = ("pickle", "value")


def decode(frame: Frame) -> Any:
    """Decode a frame. A tiny value takes some fifty times its bytes in memory, so a large body is counted first."""
    if len(frame.body) > _VALUES:
        if frame.encoding is Encoding.JSON:
            _limit_json_values(frame.body)
        else:
            _limit_msgpack_values(frame.body)
    return frame.decode()


def check(message: Any) -> None:
    """Refuse a message that is too large, or that JSON and msgpack cannot both hold.

    What a client sends may be stored, and must then be fit to send to every other client.
    """
    parts: list[tuple[str, Any, int]] = [("", message, 0)]
    for field, value, depth in parts:  # the list grows as containers are opened
        if not isinstance(value, dict | list):
            _check_scalar(field, value)
            continue
        if depth >= _DEPTH:
            raise OverLimit(f"A message is nested more than {_DEPTH} deep.")
        if len(parts) + len(value) > _VALUES:
            raise _too_many_values()
        if isinstance(value, list):
            parts += ((field, item, depth + 1) for item in value)
        elif all(isinstance(key, str) for key in value):
            parts += ((key, item, depth + 1) for key, item in value.items())
        else:
            raise InvalidRequest("A map's keys are text.")


def _check_scalar(field: str, value: Any) -> None:
    if isinstance(value, str):
        if len(value) > _CHARACTERS and field not in _FIELDS_OF_ANY_LENGTH:
            raise OverLimit(f"`{field:.40}` has {len(value):,} characters, over the limit of {_CHARACTERS:,}.")
        return
    is_64_bit_integer = isinstance(value, int) and -(2**63) <= value < 2**64
    if not (value is None or isinstance(value, float) or is_64_bit_integer):
        raise InvalidRequest(f"`{field:.40}` is not text, a 64-bit integer, a float, a list or a map.")


def _limit_json_values(body: bytes) -> None:
    marks = body.count(b",") + body.count(b"[") + body.count(b"{")
    if marks > 3 * _VALUES:  # source code in a string has these marks too, hence the leeway
        raise _too_many_values()


def _limit_msgpack_values(body: bytes) -> None:
    count = 0

    def count_and_discard(container: Any) -> None:
        nonlocal count
        count += 1 + len(container)
        if count > 2 * _VALUES:
            raise _too_many_values()

    try:
        msgpack.unpackb(
            body, list_hook=count_and_discard, object_hook=count_and_discard, max_array_len=_VALUES, max_map_len=_VALUES
        )
    except (ValueError, TypeError) as error:
        raise ParseError(f"The body is not valid MSGPACK of at most {_VALUES:,} values: {error}") from error


def _too_many_values() -> OverLimit:
    return OverLimit(f"A message holds more than {_VALUES:,} values.")
