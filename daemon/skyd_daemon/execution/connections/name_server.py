"""Answers a runner's DNS queries from a fixed table, so that the servers' names resolve and no query gets out."""

import contextlib
import socket
import struct
from collections.abc import Mapping, Sequence

from skyd_daemon.execution.connections.servers import Ip

PORT = 53

_IDLE_SECONDS = 10
# The parts of a message, from RFC 1035. Over TCP, each message follows its length.
_LENGTH = struct.Struct("!H")
_HEADER = struct.Struct("!6H")
_QUESTION_END = struct.Struct("!2H")
_RECORD = struct.Struct("!3HIH")
_RESPONSE_FLAGS = 0x8580
_NO_SUCH_NAME = 3
_NAME_IN_QUESTION = 0xC000 | _HEADER.size
_RECORD_TYPE_BY_IP_VERSION = {4: 1, 6: 28}


def serve(client: socket.socket, names: Mapping[str, Sequence[Ip]]) -> None:
    """Answer until the client hangs up, falls silent or sends something else than a query."""
    client.settimeout(_IDLE_SECONDS)
    with client, client.makefile("rb") as stream, contextlib.suppress(OSError, struct.error, IndexError):
        while True:
            (length,) = _LENGTH.unpack(stream.read(_LENGTH.size))
            response = _response_to(stream.read(length), names)
            client.sendall(_LENGTH.pack(len(response)) + response)


def _response_to(query: bytes, names: Mapping[str, Sequence[Ip]]) -> bytes:
    identifier, *_ = _HEADER.unpack_from(query)
    labels = []
    position = _HEADER.size
    while length := query[position]:
        labels.append(query[position + 1 : position + 1 + length].decode("latin-1").lower())
        position += 1 + length
    record_type, record_class = _QUESTION_END.unpack_from(query, position + 1)
    question = query[_HEADER.size : position + 1 + _QUESTION_END.size]

    name = ".".join(labels)
    records = [
        _RECORD.pack(_NAME_IN_QUESTION, record_type, record_class, 0, len(ip.packed)) + ip.packed
        for ip in names.get(name, ())
        if _RECORD_TYPE_BY_IP_VERSION[ip.version] == record_type
    ]
    flags = _RESPONSE_FLAGS if name in names else _RESPONSE_FLAGS | _NO_SUCH_NAME
    return _HEADER.pack(identifier, flags, 1, len(records), 0, 0) + question + b"".join(records)
