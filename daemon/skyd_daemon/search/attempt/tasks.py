"""Gathers what an agent is shown for one attempt."""

import dataclasses
import itertools
import json
import random
from typing import Any

from skyd_daemon.agents.base import Lessons, ShownCandidate, Task, UsageSink
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.store.journal import Journal
from skyd_protocol.records import Action, Candidate, Stance

_RECENT = 3


async def prepare(
    event_log: EventLog, resources: SearchResources, action: Action, rng: random.Random, usage_sink: UsageSink
) -> Task:
    ledger, journal = event_log.ledger, event_log.journal
    candidates = ledger.population.candidates
    parent = candidates.get(action.target_id or "")
    tried = (each for each in reversed(candidates.values()) if each.attempt and each.trials)
    recent = list(itertools.islice(tried, _RECENT))[::-1]
    original = await text_of(journal, ledger.original_source)
    is_read = not ledger.spec.is_offline
    is_merge = action.stance is Stance.COMBINE
    task = Task(
        action=action,
        info=ledger.started.problem,
        prompt_context=resources.problem.prompt_context,
        original=original,
        source=await text_of(journal, parent.source) if parent else original,
        parent=parent,
        artifacts=await artifacts_of(journal, parent) if parent and is_read else {},
        inspirations=[
            ShownCandidate(
                each, await text_of(journal, each.source), await artifacts_of(journal, each) if is_merge else {}
            )
            for each in map(candidates.__getitem__, action.inspiration_ids)
        ],
        recalled=[await _recalled(event_log, candidates[name]) for name in action.recalled_ids if is_read],
        recent=[each for each in recent if each.candidate_id not in action.recalled_ids],
        lessons=resources.lessons,
        last_failure=ledger.last_failure,
        setback=ledger.setbacks.get(action.topic or action.target_id),
        steering=ledger.steering,
        known=ledger.fingerprints.keys(),
        rng=rng,
        usage_sink=usage_sink,
    )
    if action.stance is Stance.AFRESH:
        return dataclasses.replace(task, recent=(), lessons=Lessons(), last_failure=None, setback=None)
    return task


async def _recalled(event_log: EventLog, candidate: Candidate) -> ShownCandidate:
    """A model needs only the gist, so lines are compared as sets. A true diff would cost more than all the rest."""
    journal, ledger = event_log.journal, event_log.ledger
    parent = ledger.population.candidates.get(candidate.parent_id or "")
    old = await text_of(journal, parent.source if parent else ledger.original_source)
    before, after = (dict.fromkeys(each.split("\n")) for each in (old, await text_of(journal, candidate.source)))
    diff = "\n".join([*(f"+{e}" for e in after if e not in before), *(f"-{e}" for e in before if e not in after)])
    return ShownCandidate(candidate, diff, await artifacts_of(journal, candidate), parent)


async def text_of(journal: Journal, digest: str | None) -> str:
    return await journal.text(digest) if digest else ""


async def artifacts_of(journal: Journal, candidate: Candidate) -> dict[str, Any]:
    return dict(json.loads(await journal.text(candidate.artifacts))) if candidate.artifacts else {}
