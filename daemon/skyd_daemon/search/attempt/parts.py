"""Asks an agent about one part of a problem at a time, where the problem has parts."""

import dataclasses

from msgspec.structs import replace

from skyd_daemon.agents.base import Agent, Answer, Lessons, Task
from skyd_daemon.problems.base import Part, PartRequest, Parts
from skyd_daemon.search.attempt.tasks import text_of
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol.records import Operator


async def ask(parts: Parts, agent: Agent, task: Task, event_log: EventLog) -> tuple[Part, Task, Answer] | None:
    """Go from part to part until the agent has an answer. Only the leader is built on, and only a failure repaired."""
    ledger, parent = event_log.ledger, task.parent
    leader = ledger.population.best
    assert leader
    is_repair = task.action.operator == Operator.DEBUG
    if parent and parent.candidate_id != leader.candidate_id and not is_repair:
        return None
    leader_source = await text_of(event_log.journal, leader.source)
    request = PartRequest(leader, leader_source, task.source if is_repair else None, not ledger.spec.is_offline)
    while part := await parts.choose(request):
        narrowed = _narrowed(task, part, is_repair)
        if answer := await agent.answer(narrowed):
            return part, narrowed, dataclasses.replace(answer, summary=f"{part.name}: {answer.summary}".rstrip(": "))
        if is_repair:
            break
        parts.give_up(part, "the offline rules have nothing that gains there")
    return None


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
