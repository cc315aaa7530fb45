"""Evaluates a candidate for a search, and makes sure that its score compares with the search's earlier scores."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution import scratch
from skyd_daemon.problems.base import OpenProblem
from skyd_daemon.problems.files import require_same_data
from skyd_daemon.problems.program import scoring
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.state.ledger import Ledger
from skyd_daemon.strategies import metric_options
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Evaluation


async def evaluate(
    code: CandidateCode, event_log: EventLog, resources: SearchResources
) -> tuple[Evaluation, Sequence[str]]:
    """Return the evaluation, and the texts that it names by hash."""
    ledger, problem = event_log.ledger, resources.problem
    await problem.add_calls(ledger.added_calls)
    if ledger.spec.cluster:
        scored = await problem.evaluate(code)
    else:
        async with resources.cores.turn(ledger.started.ref):
            scored = await problem.evaluate(code)
    if scored.evaluation.score is None:
        scratch.check_room()  # a full disk parks the search, and is not held against the candidate

    new_files = {path: digest for path, digest in scored.evaluation.files.items() if path not in ledger.data_files}
    await _require_unchanged_data(ledger, new_files)
    evaluation = replace(scored.evaluation, files=new_files)

    leader = ledger.population.best
    has_scored_program = leader is not None and leader.source is not None
    if evaluation.score is not None and not has_scored_program:
        await _check_first_metrics(evaluation, event_log, problem)
    if problem.info.metric == scoring.COMBINED:
        evaluation = scoring.comparable(evaluation, leader)
    return evaluation, scored.texts


async def _require_unchanged_data(ledger: Ledger, new_files: dict[str, str]) -> None:
    if not ledger.data_files:
        return
    try:
        await asyncio.to_thread(require_same_data, ledger.data_files, new_files, ledger.started.time)
    except Refused as error:
        raise NeedsUser(error) from error


async def _check_first_metrics(evaluation: Evaluation, event_log: EventLog, problem: OpenProblem) -> None:
    """Check the options that name metrics, and say how the score is made.

    A search normally does this at its start, but one without a working seed has seen no metrics until now.
    """
    try:
        metric_options.check(event_log.ledger.spec, problem.info, evaluation, problem.prompt_context.evaluator)
    except InvalidParams as error:
        raise NeedsUser(error) from error
    if notices := scoring.explained(evaluation):
        await event_log.add(*(events.Notice(text) for text in notices))
