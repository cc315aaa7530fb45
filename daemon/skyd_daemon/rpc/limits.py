"""The limits on what a client may send and hold. Each lies well above what real use brings."""

from typing import Any

import msgpack

from skyd_protocol.errors import InvalidRequest, OverLimit, ParseError
from skyd_protocol.framing import Encoding, Frame

CONNECTIONS = 1000
SUBSCRIPTIONS = 256
IN_HAND = 10_000
BATCH = 1000
UNREAD_BYTES = 256 << 20
STRANGERS_BODY_BYTES = 64 << 10
"""Over TCP, until the token has been given."""

_DEPTH = 64
_VALUES = 1_000_000
_CHARACTERS = 2_000_000
_UNBOUNDED_TEXTS = ("pickle", "value")


def decoded(frame: Frame) -> Any:
    """Tiny values take some fifty times their bytes in memory, so a large body has them counted first."""
    if len(frame.body) > _VALUES and _is_crowded(frame):
        raise _too_many()
    return frame.decode()


def check(message: Any) -> None:
    """Whatever is stored must be fit to send to every other client, in either encoding."""
    pending: list[tuple[str, Any, int]] = [("", message, 0)]
    for key, value, depth in pending:
        if isinstance(value, dict | list):
            if depth >= _DEPTH:
                raise OverLimit(f"A message is nested more than {_DEPTH} deep.")
            if len(pending) + len(value) > _VALUES:
                raise _too_many()
            if isinstance(value, dict) and not all(isinstance(each, str) for each in value):
                raise InvalidRequest("A map's keys are text.")
            pairs = value.items() if isinstance(value, dict) else ((key, each) for each in value)
            pending += ((name, each, depth + 1) for name, each in pairs)
        elif isinstance(value, str):
            if len(value) > _CHARACTERS and key not in _UNBOUNDED_TEXTS:
                raise OverLimit(f"`{key:.40}` has {len(value):,} characters, over the limit of {_CHARACTERS:,}.")
        elif not _is_plain(value):
            raise InvalidRequest(f"`{key:.40}` is not text, a 64-bit integer, a float, a list or a map.")


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**64)


def _is_crowded(frame: Frame) -> bool:
    if frame.encoding is Encoding.JSON:  # source text has these marks too, hence the leeway
        return sum(map(frame.body.count, (b",", b"[", b"{"))) > 3 * _VALUES
    count = 0

    def counted(container: Any) -> None:
        nonlocal count
        if (count := count + 1 + len(container)) > 2 * _VALUES:
            raise _too_many()

    try:
        msgpack.unpackb(frame.body, list_hook=counted, object_hook=counted, max_array_len=_VALUES, max_map_len=_VALUES)
    except (ValueError, TypeError) as error:
        raise ParseError(f"The body is not valid MSGPACK of at most {_VALUES:,} values: {error}") from error
    return False


def _too_many() -> OverLimit:
    return OverLimit(f"A message holds more than {_VALUES:,} values.")
