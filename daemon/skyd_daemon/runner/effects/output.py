"""Catches standard output and standard error at their descriptors, so that C code and child processes count."""

import contextlib
import hashlib
import os
import re
import sys

from ..sandbox import kernel
from .spool import Spool
from .timestamps import without_now

_LONGEST_TEXT = 100_000
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,}(?=[>;,])")
# A rewrite has other lines and other frames than the original.
_FRAMES = re.compile(r'^  File ".*", line \d+.*\n(?:    .*\n)*', re.MULTILINE)
_REDRAWN = re.compile(r"^[^\n]*\r(?=[^\n])", re.MULTILINE)


class Output:
    def __init__(self, private: str) -> None:
        _flush()
        self._spools = {1: Spool(private), 2: Spool(private)}
        self._originals = {descriptor: os.dup(descriptor) for descriptor in self._spools}
        for descriptor, spool in self._spools.items():
            os.dup2(spool.descriptor, descriptor)

    def take(self) -> tuple[str, str]:
        """What went to each of the two. Of a progress bar on standard error, only its last drawing counts."""
        _flush()
        printed, errors = (spool.take().decode("utf-8", "backslashreplace") for spool in self._spools.values())
        return comparable(printed), comparable(_REDRAWN.sub("", errors) if "\r" in errors else errors)

    def close(self) -> None:
        for descriptor, original in self._originals.items():
            os.dup2(original, descriptor)


def comparable(text: str) -> str:
    """Without what must differ between two runs. Of a very long text, the start and a hash."""
    if not text:
        return text
    text = without_now(_ADDRESS.sub("0x0", _FRAMES.sub("", text)))
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:2000]}... (SHA-256 {hashlib.sha256(text.encode('utf-8', 'replace')).hexdigest()})"


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        with contextlib.suppress(Exception):  # the code under test may have closed or replaced it
            stream.flush()  # type: ignore[union-attr]
    kernel.flush_streams()
