"""The definitions that a reply may change besides its function, and the sections that a reply makes of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skyd_daemon.problems.function.setup import OpenFunction
from skyd_daemon.runner.messages.changes import Helper
from skyd_daemon.source_api import EditableFile, FindSections
from skyd_protocol import rewrites
from skyd_protocol.errors import NotFound
from skyd_protocol.rewrites import Section


@dataclass(frozen=True)
class Helpers:
    opened: OpenFunction
    all: Sequence[Helper]

    @classmethod
    async def find(cls, opened: OpenFunction) -> Self:
        """Raises `NotFound` if the user has named a definition that cannot be changed."""
        root = opened.target.project.root
        files = [os.path.relpath(path, root) for path in opened.judge.corpus.imported.files if path.endswith(".py")]
        also = [os.path.relpath(Path(root, key), root) for key in opened.spec.also]
        helpers = await opened.original.find_helpers(files, also)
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

    def added_to(self, context: str) -> str:
        """Return the code that an agent is shown, with the helpers that it lacks."""
        lacking: dict[str, list[str]] = {}
        for helper in self.all:
            if helper.text.strip().partition("\n")[0].strip() not in context:
                owner = helper.name.rpartition(".")[0]
                lacking.setdefault(helper.file, []).append(f"class {owner}:\n{helper.text}" if owner else helper.text)
        return rewrites.joined(context, [Section(file, "", "\n\n".join(texts)) for file, texts in lacking.items()])

    async def sections_in(self, blocks: Sequence[str], inherited: Sequence[Section]) -> list[Section]:
        if not self.all:
            return []
        texts = await self.opened.target.texts_of(helper.file for helper in self.all)
        files = [
            EditableFile(file, text, tuple(helper.name for helper in self.all if helper.file == file))
            for file, text in texts.items()
        ]
        return await self.opened.judge.pair.worker.call(FindSections(tuple(files), tuple(blocks), tuple(inherited)))
