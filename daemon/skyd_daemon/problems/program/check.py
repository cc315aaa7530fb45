"""Scores a problem's seed, or else its baseline, outside any search."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace

from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import CallBack, OpenProblem
from skyd_daemon.problems.masked import MaskedProblem
from skyd_daemon.problems.program import scoring
from skyd_daemon.problems.program.kind import ProgramKind
from skyd_daemon.problems.program.setup import open_program
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Score
from skyd_protocol.specs import AnyProgramSpec


async def score(spec: AnyProgramSpec, machine: Machine, variables: Mapping[str, str], call_back: CallBack) -> Score:
    async def opening() -> OpenProblem:
        program = await open_program(spec, machine, variables, call_back)
        return program if spec.seed is None else replace(program, baseline=None)

    secrets = ProjectSecrets(ProgramKind(spec).secret_sources, machine.scanner, variables)
    async with contextlib.aclosing(await MaskedProblem.open(opening, secrets)) as problem:
        try:
            floor = await problem.score_starting_points()
        except NeedsUser as error:
            raise error.error from None
    if not floor:
        raise InvalidParams(f"{problem.info.name} has no baseline to score. Give a seed too.")
    result, texts = floor[0].scored.evaluation, floor[0].scored.texts
    artifacts = json.loads(texts[0]) if texts else {}
    notes = (*problem.prompt_context.notes, *scoring.explained(result))
    return Score(result.score, problem.info.metric, result.error, result.metrics, artifacts, notes)
