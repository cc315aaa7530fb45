"""Catches standard output and standard error at their descriptors, so that C code and child processes count too."""

import contextlib
import hashlib
import os
import re
import sys

from ..sandbox import kernel
from .spool import Spool
from .timestamps import without_now

_STDOUT = 1
_STDERR = 2
_LONGEST_TEXT = 100_000
_KEPT_OF_LONG_TEXT = 2000

_OBJECT_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}(?=[>;,])")
_TRACEBACK_FRAME = re.compile(r'^  File ".*", line \d+.*\n(?:    .*\n)*', re.MULTILINE)
# The start of a line that a carriage return and more text then draw over.
_OVERWRITTEN_TEXT = re.compile(r"^[^\n]*\r(?=[^\n])", re.MULTILINE)


class Output:
    """Redirects both streams to files in `private_folder`, until it is closed."""

    def __init__(self, private_folder: str) -> None:
        _flush_streams()
        self._spools = {_STDOUT: Spool(private_folder), _STDERR: Spool(private_folder)}
        self._saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in self._spools}
        for descriptor, spool in self._spools.items():
            os.dup2(spool.descriptor, descriptor)

    def take(self) -> tuple[str, str]:
        """Return what has gone to standard output and to standard error since the last `take`."""
        _flush_streams()
        printed = self._take_text(_STDOUT)
        errors = self._take_text(_STDERR)
        if "\r" in errors:  # of a progress bar, only the last drawing counts
            errors = _OVERWRITTEN_TEXT.sub("", errors)
        return comparable(printed), comparable(errors)

    def close(self) -> None:
        for descriptor, saved in self._saved_descriptors.items():
            os.dup2(saved, descriptor)

    def _take_text(self, descriptor: int) -> str:
        return self._spools[descriptor].take().decode("utf-8", "backslashreplace")


def comparable(text: str) -> str:
    """Remove from a text what is bound to differ between the two versions. Cut a very long one to its start and a hash.

    What differs is the addresses of objects, the current time, and the frames of a traceback, since a rewrite has
    other lines and other functions than the original.
    """
    if not text:
        return text
    text = _TRACEBACK_FRAME.sub("", text)
    text = _OBJECT_ADDRESS.sub("0x0", text)
    text = without_now(text)
    if len(text) <= _LONGEST_TEXT:
        return text
    digest = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()
    return f"{text[:_KEPT_OF_LONG_TEXT]}... (SHA-256 {digest})"


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        with contextlib.suppress(Exception):  # the code under test may have closed or replaced it
            stream.flush()  # type: ignore[union-attr]
    kernel.flush_streams()
