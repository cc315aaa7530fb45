"""Checks that the environment which this daemon runs from still exists. Services and runners are started from it."""

import os
import sys

import msgspec

from skyd_protocol.errors import Refused


def is_whole() -> bool:
    """Return whether the interpreter, skyd and skyd's dependencies are all still on disk."""
    return all(map(os.path.exists, (sys.executable, __file__, msgspec.__file__)))


def require_whole() -> None:
    if not is_whole():
        raise Refused(
            f"The daemon, process {os.getpid()}, runs from {sys.prefix}, which has been deleted. "
            "Run `skyd daemon stop`; its searches can then be resumed."
        )
