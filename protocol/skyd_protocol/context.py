"""The forms of a variable's name and of a server's address, which a client and the daemon both check."""

import os
import re

from skyd_protocol.errors import InvalidParams

_VARIABLE_NAME = re.compile(r"[^\W\d][\w.-]*")
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})")
_HIGHEST_PORT = 65535


def is_variable_name(name: str) -> bool:
    return bool(_VARIABLE_NAME.fullmatch(name))


def check_address(address: str) -> None:
    """Raise `InvalidParams` unless it is HOST:PORT or the absolute path of a socket."""
    if os.path.isabs(address) and "\0" not in address:
        return
    match = _HOST_AND_PORT.fullmatch(address)
    if match and 0 < int(match["port"]) <= _HIGHEST_PORT:
        return
    shown = "A URL" if "://" in address else repr(address)  # a URL may hold a password
    raise InvalidParams(
        f"{shown} is not a server's address. Give HOST:PORT, such as localhost:5432 or [::1]:5432, or a socket's path."
    )
