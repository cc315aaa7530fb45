"""A discovery to await, with all of its programs to look through."""

import asyncio
import dataclasses
import os
from pathlib import Path
from typing import Unpack

from skyd import discovery
from skyd._requests import program
from skyd._session import Search
from skyd.config import Config
from skyd.problem import Problem
from skyd.search.base_database import Program, ProgramDatabase

__all__ = ["Program", "Runner"]


class Runner:
    """`database` holds the programs of the latest run, and `output_dir` names the folder of its results."""

    def __init__(
        self,
        evaluation_file: str | os.PathLike[str],
        initial_program_path: str | os.PathLike[str] | None = None,
        config_path: str | os.PathLike[str] | None = None,
        config: Config | None = None,
        output_dir: str | os.PathLike[str] | None = None,
        **extras: Unpack[discovery.Extras],
    ) -> None:
        self.config = config or (Config.from_yaml(config_path) if config_path else Config())
        self.database = ProgramDatabase()
        self.output_dir = os.fspath(output_dir) if output_dir else None
        seed = program.Seed.read(Path(initial_program_path)) if initial_program_path else None
        self._wish = program.ProgramOptions(Problem(evaluation_file), seed, output_dir=output_dir)
        self._extras = extras

    async def run(self, iterations: int | None = None) -> Program | None:
        """Run a new search, and return its best program. Cancelling stops the search."""
        wish = dataclasses.replace(self._wish, config=self.config, iterations=iterations)
        search = discovery.prepare(wish, self._extras)
        try:
            return await asyncio.to_thread(self._see_through, search)
        except asyncio.CancelledError:
            await asyncio.to_thread(search.abandon)
            raise

    def _see_through(self, search: Search) -> Program | None:
        live = self.database.outcome = search.begin().result
        self.output_dir = live.status.spec.output_dir or live.status.folder
        self.database.outcome = discovery.conclude(search)
        return self.database.get_best_program()
