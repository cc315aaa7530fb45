"""Keeps the variables of each search on a function, which it needs whenever its problem is opened again.

That happens long after its client has gone: on a resume, an accept, an export, or when a call is added. The journal has
only their names. Values that are secret stay in this daemon's memory, and the others are in a private file.
"""

import asyncio
import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from skyd_protocol.records import hash_of

log = logging.getLogger(__name__)


class KeptVariables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._in_memory: dict[str, dict[str, str]] = {}

    async def keep(self, ref: str, variables: Mapping[str, str], secret_names: Collection[str]) -> None:
        """A failure to write is only logged, since a later daemon then asks for the values."""
        if not variables:
            return
        self._in_memory[ref] = dict(variables)
        public = {name: value for name, value in variables.items() if name not in secret_names}
        try:
            await asyncio.to_thread(self._write, ref, public)
        except OSError as error:
            log.warning("The variables of %s will not outlive this daemon: %s", ref, error)

    async def recall(self, ref: str, offered: Mapping[str, str]) -> dict[str, str]:
        """Return a search's variables. It keeps the values that it had, so what a client offers only fills the gaps."""
        kept = self._in_memory.get(ref) or await asyncio.to_thread(self._read, ref)
        return {**offered, **kept}

    async def forget(self, ref: str) -> None:
        self._in_memory.pop(ref, None)
        await asyncio.to_thread(self._file(ref).unlink, missing_ok=True)

    def _write(self, ref: str, variables: dict[str, str]) -> None:
        self._folder.mkdir(exist_ok=True)
        self._file(ref).write_bytes(msgspec.json.encode(variables))

    def _read(self, ref: str) -> dict[str, str]:
        try:
            return msgspec.json.decode(self._file(ref).read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError):
            return {}

    def _file(self, ref: str) -> Path:
        return self._folder / f"{hash_of(ref)[:16]}.json"
