"""Keeps track of the secrets of one problem's project, and masks the secrets of every open project in the log."""

import asyncio
import contextlib
import dataclasses
import json
import logging
import re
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

# A shorter value may be an ordinary word. A local model server takes any word for a key, such as `EMPTY`.
_SHORTEST_KEY = 12
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}")

_masks_in_use: "weakref.WeakSet[Mask]" = weakref.WeakSet()


@dataclass(frozen=True)
class SecretSources:
    """Where a problem's secrets may be."""

    folders: tuple[Path, ...] = ()
    """Where its code is, and where it runs. The projects that these folders belong to are searched."""
    passed_variables: tuple[str, ...] = ()
    """The variables that the user passed as secrets, whatever their names."""
    unsaved_module: str = ""
    """The text of the problem's module, which may differ from the file on disk."""
    has_chosen_variables: bool = False
    """Whether the user named each variable. They are then read as an env file is, where any odd word is a secret."""


class ProjectSecrets:
    """Every secret that has been found since a problem was opened. They are kept in memory only.

    `variables` are the environment variables of the problem's code, and `keys` are the API keys of its agent.
    """

    def __init__(
        self, sources: SecretSources, scanner: Service, variables: Mapping[str, str] = {}, keys: Mapping[str, str] = {}
    ) -> None:
        self._sources = sources
        self._scanner = scanner
        passed = {name: variables[name] for name in sources.passed_variables if name in variables}
        self._secret_variables = among(variables) | passed
        # PWD looks like the name of a password, but it is the shell's working directory.
        self._variables_to_scan = {name: value for name, value in variables.items() if name != "PWD"}
        self._keys = [Secret(name, key.strip()) for name, key in keys.items() if len(key.strip()) >= _SHORTEST_KEY]
        self._mask = Mask()
        self._gathered: list[files.Gathered] | None = None
        self._scan_lock = asyncio.Lock()

    @property
    def known(self) -> tuple[Secret, ...]:
        """The secrets that have been found so far."""
        return self._mask.secrets

    async def secret_names(self, variables: Mapping[str, str]) -> tuple[str, ...]:
        """Return the names of the variables whose values must not be written down.

        Those are the ones that look secret, and those with a known secret in them, such as one from `.env`.
        """
        known = {secret.value for secret in (await self.mask()).secrets}
        by_look = among(variables)
        return tuple(
            name
            for name, value in variables.items()
            if name in by_look or any(_holds(value, secret) for secret in known)
        )

    async def mask(self) -> Mask:
        """Return an up-to-date mask. A project that has changed is scanned again, since it may have a new password."""
        async with self._scan_lock:
            if await asyncio.to_thread(self._is_stale):
                await self._scan()
        return self._mask

    def add_module(self, text: str) -> None:
        """Scan a module that is about to be shown. The project's scan may have passed over it, as too large."""
        if self._sources.unsaved_module != text:
            self._sources = dataclasses.replace(self._sources, unsaved_module=text)
            self._gathered = None

    async def masked(self, record: T) -> T:
        """Return a copy of a record in which every string is masked."""
        mask = await self.mask()
        if not mask.secrets:
            return record
        return await asyncio.to_thread(mask.record, record)

    def _is_stale(self) -> bool:
        return self._gathered is None or any(group.is_stale() for group in self._gathered)

    async def _scan(self) -> None:
        gathered = await asyncio.to_thread(self._gather)
        request = FindSecrets([file for group in gathered for file in group.files], self._secret_variables)
        found = await self._scanner.call(request) if request.files or request.variables else []
        # The old secrets stay, since code that is already loaded may still show them.
        self._mask = await asyncio.to_thread(Mask, [*self._mask.secrets, *self._keys, *found])
        self._gathered = gathered
        _masks_in_use.add(self._mask)

    def _gather(self) -> list[files.Gathered]:
        first_folder_by_root: dict[Path, Path] = {}
        for folder in self._sources.folders:
            if folder.is_absolute():
                with contextlib.suppress(OSError, ValueError):  # a bad path is reported when the problem is opened
                    resolved = folder.resolve()
                    first_folder_by_root.setdefault(project_root(resolved), resolved)
        gathered = [files.gather(root, near=folder) for root, folder in first_folder_by_root.items()]

        # What is not on disk is scanned as if it were a file.
        has_chosen_variables = self._sources.has_chosen_variables and self._variables_to_scan
        variables_file = "secrets.json" if has_chosen_variables else "variables.json"
        in_memory = [File(variables_file, json.dumps(self._variables_to_scan))]
        if self._sources.unsaved_module:
            in_memory.append(File("unsaved.py", self._sources.unsaved_module))
        gathered.append(files.Gathered([file for file in in_memory if files.may_hold_secrets(file)]))
        return gathered


def _holds(value: str, secret: str) -> bool:
    """A secret that may be an ordinary word counts only where it is not part of a path or of a longer name."""
    if secret not in value:
        return False
    if len(secret) >= _SHORTEST_KEY or _LETTERS_AND_DIGITS.fullmatch(secret):
        return True
    return bool(re.search(rf"(?<![\w/.-]){re.escape(secret)}(?![\w/.-])", value))


class MaskingFormatter(logging.Formatter):
    """Masks the secrets of every open project in the log, since a traceback may quote any of them."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for mask in list(_masks_in_use):
            text = mask.text(text)
        return text
