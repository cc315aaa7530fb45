"""The forms of a variable's name and of a server's address, which a client and the daemon both check."""

import os
import re

from skyd_protocol.errors import InvalidParams

_VARIABLE_NAME = re.compile(r"[^\W\d][\w.-]*")
_START_UP_VARIABLE = re.compile(
    r"(_*PYTHON|__PYVENV|LD_|GLIBC_|GCONV_|MALLOC_|OPENSSL_|XDG_|COVERAGE_|COV_CORE_|BASH_|PYENV_).*"
    r"|HOME|PATH|TMPDIR|LOCPATH|NLSPATH"
)
_HOST_AND_PORT = re.compile(r"(?P<host>[\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})")
_HIGHEST_PORT = 65535


def is_variable_name(name: str) -> bool:
    return bool(_VARIABLE_NAME.fullmatch(name))


def is_start_up_variable(name: str) -> bool:
    """Whether it acts on a runner as that starts, before it is confined, or decides what its sandbox shows."""
    return bool(_START_UP_VARIABLE.fullmatch(name))


def check_address(address: str) -> None:
    """Raise `InvalidParams` unless it is HOST:PORT or the absolute path of a socket."""
    if not is_socket_path(address):
        host_and_port(address)


def is_socket_path(address: str) -> bool:
    return os.path.isabs(address) and "\0" not in address


def host_and_port(address: str) -> tuple[str, int]:
    """Split HOST:PORT. Raises `InvalidParams` if it is not of that form."""
    match = _HOST_AND_PORT.fullmatch(address)
    if match and 0 < int(match["port"]) <= _HIGHEST_PORT:
        return match["host"].strip("[]"), int(match["port"])
    shown = "A URL" if "://" in address else repr(address)  # a URL may hold a password
    raise InvalidParams(
        f"{shown} is not a server's address. Give HOST:PORT, such as localhost:5432 or [::1]:5432, or a socket's path."
    )
