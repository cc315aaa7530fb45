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
    async def open_problem() -> OpenProblem:
        problem = await open_program(spec, machine, variables, call_back)
        return problem if problem.definition.seed is None else replace(problem, baseline=None)

    secrets = ProjectSecrets(ProgramKind(spec).secret_sources, machine.scanner, variables)
    async with contextlib.aclosing(await MaskedProblem.open(open_problem, secrets)) as problem:
        try:
            starting_points = await problem.score_starting_points()
        except NeedsUser as needs_user:
            raise needs_user.error from None
    if not starting_points:
        raise InvalidParams(f"{problem.info.name} has no baseline to score. Give a seed too.")
    scored = starting_points[0].scored
    evaluation = scored.evaluation
    artifacts = json.loads(scored.texts[0]) if scored.texts else {}
    notes = (*problem.prompt_context.notes, *scoring.explained(evaluation))
    return Score(evaluation.score, problem.info.metric, evaluation.error, evaluation.metrics, artifacts, notes)
