"""Whether the environment that this daemon runs from is still there. Side processes and runners need it."""

import os
import sys

import msgspec

from skyd_protocol.errors import Refused


def is_whole() -> bool:
    return all(map(os.path.exists, (sys.executable, __file__, msgspec.__file__)))


def require_whole() -> None:
    if not is_whole():
        raise Refused(
            f"The daemon, process {os.getpid()}, runs from {sys.prefix}, which has been deleted. "
            "Run `skyd daemon stop`; its searches can then be resumed."
        )
