"""Asks an agent about one part of a problem at a time, where the problem has parts."""

import dataclasses

from msgspec.structs import replace

from skyd_daemon.agents.base import Agent, Answer, Lessons, Task
from skyd_daemon.agents.sending import PromptTooLong
from skyd_daemon.problems.base import Part, PartRequest, Parts, ReplyCode
from skyd_daemon.search.attempt.tasks import text_of
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import rewrites
from skyd_protocol.records import Operator


async def ask(parts: Parts, agent: Agent, task: Task, event_log: EventLog) -> tuple[Part, Task, Answer] | None:
    """Go from part to part until the agent has an answer. Only the leader is built on, and only a failure repaired."""
    is_repair = task.action.operator == Operator.DEBUG
    request = await _request(event_log, task.source if is_repair else None)
    if task.parent and task.parent.candidate_id != request.leader.candidate_id and not is_repair:
        return None
    while part := await parts.choose(request):
        narrowed = _narrowed(task, part, is_repair)
        try:
            answer = await agent.answer(narrowed)
        except PromptTooLong:
            parts.give_up(part, "too long for the model's context window")
            raise
        if answer:
            return part, narrowed, dataclasses.replace(answer, summary=f"{part.name}: {answer.summary}".rstrip(": "))
        if is_repair:
            break
        parts.give_up(part, "the offline rules have nothing that gains there")
    return None


async def given(parts: Parts, source: str, event_log: EventLog) -> ReplyCode:
    """Return a client's own rewrite of one part."""
    part = await parts.rewritten_by(source, await _request(event_log, None))
    unplaced, sections = rewrites.split(source)
    return ReplyCode([sections[0].new if sections else unplaced], part.source, part=part)


async def _request(event_log: EventLog, failed_source: str | None) -> PartRequest:
    leader = event_log.ledger.population.best
    assert leader
    leader_source = await text_of(event_log.journal, leader.source)
    return PartRequest(leader, leader_source, failed_source, not event_log.ledger.spec.is_offline)


def _narrowed(task: Task, part: Part, is_repair: bool) -> Task:
    """The task as it would be in a search on that function alone."""
    operator = Operator.DRAFT if part.source == part.original else Operator.IMPROVE
    if is_repair:
        operator = Operator.DEBUG
    tried = [candidate for candidate in task.recent if candidate.summary.partition(":")[0] == part.name]
    return dataclasses.replace(
        task,
        action=replace(task.action, operator=operator),
        info=replace(task.info, name=part.name),
        prompt_context=part.prompt_context,
        original=part.original,
        source=part.source,
        parent=None if operator is Operator.DRAFT else task.parent,
        inspirations=(),
        recalled=(),
        recent=tried,
        lessons=Lessons(),
        last_failure=next((candidate.error for candidate in reversed(tried) if candidate.error), None),
    )
