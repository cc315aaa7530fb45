"""Messages as bytes: LSP's `Content-Length` frames around JSON or msgpack bodies.

Both bodies carry one value model: null, booleans, 64-bit integers, finite floats, Unicode text, lists, and
maps with text keys.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

import msgpack
import msgspec

from skyd_protocol.errors import ParseError

MAX_HEADER_BYTES = 4096
MAX_BODY_BYTES = 128 * 1024 * 1024
_HEADER_END = b"\r\n\r\n"


class Encoding(Enum):
    JSON = "application/json"
    MSGPACK = "application/msgpack"


class Frame(NamedTuple):
    encoding: Encoding
    body: bytes

    def decode(self) -> Any:
        try:
            if self.encoding is Encoding.MSGPACK:
                return msgpack.unpackb(self.body)
            return msgspec.json.decode(self.body)
        except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
            raise ParseError(f"The body is not valid {self.encoding.name}: {error}") from error


def encode(message: Any, encoding: Encoding) -> bytes:
    """Return the whole frame for a message, which may hold records."""
    if encoding is Encoding.JSON:
        body = msgspec.json.encode(message)
        return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    body = msgspec.msgpack.encode(message)  # msgpack would need every record turned into a dict first
    return b"Content-Length: %d\r\nContent-Type: application/msgpack\r\n\r\n%b" % (len(body), body)


class FrameReader:
    """Cuts a byte stream into frames. After a `ParseError` the boundaries are lost: close the stream."""

    def __init__(self) -> None:
        self.limit = MAX_BODY_BYTES
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Take more bytes, and iterate over the frames that are now complete."""
        self._buffer += data
        return iter(self._next_frame, None)

    def _next_frame(self) -> Frame | None:
        header_end = self._buffer.find(_HEADER_END, 0, MAX_HEADER_BYTES)
        if header_end < 0:
            if len(self._buffer) >= MAX_HEADER_BYTES:
                raise ParseError(f"No frame header ends within {MAX_HEADER_BYTES} bytes.")
            return None
        length, encoding = _read_header(self._buffer[:header_end].decode("latin-1"))
        if length > self.limit:
            raise ParseError(f"A body of {length} bytes is over the limit of {self.limit}.")
        start = header_end + len(_HEADER_END)
        if len(self._buffer) < start + length:
            return None
        frame = Frame(encoding, bytes(self._buffer[start : start + length]))
        del self._buffer[: start + length]
        return frame


def _read_header(header: str) -> tuple[int, Encoding]:
    """Return the length and the encoding of the body."""
    fields = {}
    for line in header.lower().split("\r\n"):
        name, _, value = line.partition(":")
        fields[name.strip()] = value.strip()
    length = fields.get("content-length", "")
    if not (length.isascii() and length.isdigit()):
        raise ParseError("A frame needs a Content-Length header with the body's size in bytes.")
    is_msgpack = fields.get("content-type", "").startswith(Encoding.MSGPACK.value)
    return int(length), Encoding.MSGPACK if is_msgpack else Encoding.JSON
