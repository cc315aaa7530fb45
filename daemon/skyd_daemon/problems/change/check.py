"""Judges a project's working tree against a git ref."""

import asyncio
from pathlib import Path

from skyd_daemon.problems.change.judging import judge_change
from skyd_daemon.problems.change.working_tree import change_since
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.masked import opening_masked
from skyd_daemon.secrets.project import ProjectSecrets, SecretSources
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ChangeSpec
from skyd_protocol.verdicts import ChangeJudgement


async def check(spec: ChangeSpec, options: OpenOptions) -> ChangeJudgement:
    """The project's secrets are masked in the result."""
    if not all(Path(path).is_absolute() for path in (spec.root, spec.python, *spec.paths)):
        raise InvalidParams("Paths and python must be absolute, as the daemon has a working folder of its own.")
    root = await asyncio.to_thread(Path(spec.root).resolve)
    sources = SecretSources((root,), has_chosen_variables=True)
    secrets = ProjectSecrets(sources, options.machine.scanner, options.variables)
    async with opening_masked(secrets):
        change = await asyncio.to_thread(change_since, root, spec.base, spec.paths, spec.workload)
        return await secrets.masked(await judge_change(change, spec, options))
