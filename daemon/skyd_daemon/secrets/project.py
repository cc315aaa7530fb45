"""The secrets of one problem's project, as they are now and as they have been since it was opened."""

import asyncio
import contextlib
import json
import logging
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from skyd_daemon.execution.service import Service
from skyd_daemon.secrets import files
from skyd_daemon.secrets.masking import Mask
from skyd_daemon.secrets.scanner_api import File, FindSecrets, Secret
from skyd_protocol.projects import project_root
from skyd_protocol.secrets import among

T = TypeVar("T")

# A local server takes any word for a key, such as `EMPTY`.
_SHORTEST_KEY = 12

_in_use: "weakref.WeakSet[Mask]" = weakref.WeakSet()


@dataclass(frozen=True)
class SecretSources:
    """Where a problem's secrets may be."""

    folders: tuple[Path, ...] = ()
    """Where its code lies, and where it runs. The projects around these are searched."""
    passed_variables: tuple[str, ...] = ()
    """The variables that the user passed as secrets, whatever their names."""
    unsaved_module: str = ""


class ProjectSecrets:
    """They are kept in memory only. `variables` are those that the problem's code gets, and `keys` are its agent's."""

    def __init__(
        self, sources: SecretSources, scanner: Service, variables: Mapping[str, str] = {}, keys: Mapping[str, str] = {}
    ) -> None:
        self._sources = sources
        self._scanner = scanner
        passed = sources.passed_variables
        self._variables = among(variables) | {name: variables[name] for name in passed if name in variables}
        # The shell's PWD is no password.
        self._other_variables = {name: each for name, each in variables.items() if name != "PWD"}
        self._keys = [Secret(name, key.strip()) for name, key in keys.items() if len(key.strip()) >= _SHORTEST_KEY]
        self._mask = Mask()
        self._gathered: list[files.Gathered] | None = None
        self._looking = asyncio.Lock()

    @property
    def known(self) -> tuple[Secret, ...]:
        """Those that have been found so far."""
        return self._mask.secrets

    def holders(self, variables: Mapping[str, str]) -> tuple[str, ...]:
        """The names of the variables that hold a known secret, as those do that a shell has loaded from `.env`."""
        values = {each.value for each in self.known}
        long = [each for each in values if len(each) >= _SHORTEST_KEY]
        return tuple(name for name, held in variables.items() if held in values or any(each in held for each in long))

    async def mask(self) -> Mask:
        """The project is read again if it has changed, since its code would then load a password that is new."""
        async with self._looking:
            if await asyncio.to_thread(self._is_stale):
                gathered = await asyncio.to_thread(self._gather)
                call = FindSecrets([file for each in gathered for file in each.files], self._variables)
                found = await self._scanner.call(call) if call.files or call.variables else []
                self._mask = await asyncio.to_thread(Mask, [*self._mask.secrets, *self._keys, *found])
                self._gathered = gathered
                _in_use.add(self._mask)
        return self._mask

    async def masked(self, record: T) -> T:
        mask = await self.mask()
        return await asyncio.to_thread(mask.record, record) if mask.secrets else record

    def _is_stale(self) -> bool:
        return self._gathered is None or any(each.is_stale() for each in self._gathered)

    def _gather(self) -> list[files.Gathered]:
        projects: dict[Path, Path] = {}
        for folder in filter(Path.is_absolute, self._sources.folders):
            with contextlib.suppress(OSError, ValueError):  # opening the problem says what is wrong with the path
                projects.setdefault(project_root(folder.resolve()), folder.resolve())
        gathered = [files.gather(root, folder) for root, folder in projects.items()]
        in_memory = [File("variables.json", json.dumps(self._other_variables))]
        if self._sources.unsaved_module:
            in_memory.append(File("unsaved.py", self._sources.unsaved_module))
        return [*gathered, files.Gathered(list(filter(files.may_hold_secrets, in_memory)))]


class MaskingFormatter(logging.Formatter):
    """A traceback may quote a value of any project that is open."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for mask in list(_in_use):
            text = mask.text(text)
        return text
