"""The definitions that a reply may change besides its function, and the sections that a reply makes of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode, Overlay
from skyd_daemon.errors import Unusable
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.function.setup import OpenFunction
from skyd_daemon.problems.function.target import Target
from skyd_daemon.runner.messages.changes import Helper
from skyd_daemon.source_api import DiffDefinitions, EditableFile, FindSections
from skyd_protocol.errors import BadProblem, NotFound, Refused
from skyd_protocol.rewrites import Section


@dataclass(frozen=True)
class Helpers:
    opened: OpenFunction
    all: Sequence[Helper]

    @classmethod
    async def find(cls, opened: OpenFunction) -> Self:
        """Raises `NotFound` if the user has named a definition that cannot be changed."""
        root = opened.target.project.root
        also = [os.path.relpath(Path(root, key), root) for key in opened.spec.also]
        helpers = await opened.original.find_helpers(opened.imported_files, also)
        for key in also:
            if not any(f"{helper.file}::{helper.name}.".startswith(f"{key}.") for helper in helpers):
                raise NotFound(
                    f"{key} is no function, class or constant in a file that {opened.target.function.name} imports, "
                    "or it is set in several steps."
                )
        return cls(opened, helpers)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(helper.name for helper in self.all))

    async def sections_in(self, blocks: Sequence[str], inherited: Sequence[Section]) -> list[Section]:
        if not self.all:
            return []
        texts = await self.opened.target.texts_of(helper.file for helper in self.all)
        files = [
            EditableFile(file, text, tuple(helper.name for helper in self.all if helper.file == file))
            for file, text in texts.items()
        ]
        return await self.opened.judge.pair.worker.call(FindSections(tuple(files), tuple(blocks), tuple(inherited)))


async def candidate_of_files(target: Target, files: Overlay, worker: Service) -> CandidateCode:
    """Return the candidate that has every definition which differs in these files. Raises `Unusable`."""
    own_file, before = target.project.file, await target.texts_of(files)
    try:
        changed = {file: text for file, text in files.items() if text != before[file]}
        sections = []
        for file, text in changed.items():
            request = DiffDefinitions(file, before[file], text)
            if file == own_file:
                request = replace(request, function=target.function.name, is_alone=len(changed) == 1)
            if section := await worker.call(request):
                sections.append(section)
        return await target.extract(files.get(own_file, before[own_file]), sections=sections)
    except (BadProblem, NotFound, Refused) as error:
        raise Unusable(str(error)) from None
