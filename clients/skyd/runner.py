"""Runs a discovery under asyncio, and keeps all of its programs to look through."""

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
    """Evolves a program under an evaluator's file, as `run_discovery` does, but for asyncio.

    Args:
        evaluation_file: A file that defines `evaluate(program_path)`.
        initial_program_path: The seed's file. Without one, a model starts from scratch.
        config_path: The path of a `config.yaml`.
        config: A `Config`, which is used in place of `config_path`.
        output_dir: A folder that gets a copy of the results.
        **extras: See `skyd.discovery.Extras`.

    Attributes:
        config: The configuration of the next run.
        database: The programs of the latest run. It keeps up while that runs.
        output_dir: The folder that holds the results of the latest run.
    """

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
        self._options = program.ProgramOptions(Problem(evaluation_file), seed, output_dir=output_dir)
        self._extras = extras

    async def run(self, iterations: int | None = None) -> Program | None:
        """Run a new search, and return its best program, or None if none was valid. Cancelling stops the search.

        `iterations` defaults to the config's `max_iterations`.
        """
        options = dataclasses.replace(self._options, config=self.config, iterations=iterations)
        search = discovery.prepare(options, self._extras)
        try:
            return await asyncio.to_thread(self._run_to_end, search)
        except asyncio.CancelledError:
            await asyncio.to_thread(search.abandon)
            raise

    def _run_to_end(self, search: Search) -> Program | None:
        self.database.outcome = search.begin().result
        status = self.database.outcome.status
        self.output_dir = status.spec.output_dir or status.folder
        self.database.outcome = discovery.conclude(search)
        return self.database.get_best_program()
