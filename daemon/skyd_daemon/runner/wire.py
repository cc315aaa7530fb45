"""Messages between a runner's processes, and with the daemon: JSON behind a four-byte length."""

import json
import struct
from typing import Any, BinaryIO

Message = dict[str, Any]

LENGTH = struct.Struct(">I")
MAX_MESSAGE_BYTES = 48 * 1024 * 1024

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
CIRCUMSTANCES = (TWICE, VERBOSE, FAULT, FORCE, JUMPING_CLOCK)

NETWORK = "use the network"
"""What a call that is denied for opening a socket tried to do."""

STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")
"""The functions of an evaluator's cascade, by which the daemon asks for them."""


def attributes(name: str) -> list[str]:
    """Those that lead from a module to the function of this qualified name. A private method's is mangled."""
    *classes, last = name.split(".")
    private = classes and last.startswith("__") and not last.endswith("__")
    return [*classes, f"_{classes[-1].lstrip('_')}{last}" if private else last]


def pack(message: Message) -> bytes:
    body = json.dumps(message, ensure_ascii=False).encode("utf-8", "replace")
    return LENGTH.pack(len(body)) + body


def send(stream: BinaryIO, message: Message) -> None:
    stream.write(pack(message))
    stream.flush()


def receive(stream: BinaryIO) -> Message | None:
    """Wait for the next message; None means that the other side has gone."""
    header = stream.read(LENGTH.size)
    if len(header) < LENGTH.size:
        return None
    message: Message = json.loads(stream.read(LENGTH.unpack(header)[0]))
    return message
