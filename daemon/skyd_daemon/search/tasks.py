"""Gathers what an agent is shown for one attempt."""

import itertools
import json
import random
from typing import Any

from skyd_daemon import strategies
from skyd_daemon.agents.base import Exhibit, Task
from skyd_daemon.search.crew import Crew
from skyd_daemon.search.record import Record
from skyd_daemon.store.journal import Journal
from skyd_protocol import events
from skyd_protocol.records import Action, Candidate

_RECENT = 3


async def prepare(record: Record, crew: Crew, action: Action, rng: random.Random) -> Task:
    ledger, journal = record.ledger, record.journal
    candidates = ledger.population.candidates
    parent = candidates.get(action.target_id or "")
    others = [candidates[name] for name in action.inspiration_ids]
    tried = (each for each in reversed(candidates.values()) if each.attempt and each.trials)
    recent = list(itertools.islice(tried, _RECENT))[::-1]
    original = await text_of(journal, ledger.original_source)
    return Task(
        action=action,
        info=ledger.started.problem,
        brief=crew.problem.brief,
        original=original,
        source=await text_of(journal, parent.source) if parent else original,
        parent=parent,
        artifacts=await artifacts_of(journal, parent) if parent else {},
        inspirations=[Exhibit(each, await text_of(journal, each.source)) for each in others],
        recent=recent,
        lessons=crew.lessons,
        last_failure=ledger.last_failure,
        setback=ledger.setbacks.get(action.target_id),
        steering=ledger.steering,
        known=ledger.fingerprints.keys(),
        tuning=strategies.build(ledger.spec).policy.tunes,
        rng=rng,
        notify=lambda text: record.add(events.Notice(text)),
    )


async def text_of(journal: Journal, digest: str | None) -> str:
    return await journal.text(digest) if digest else ""


async def artifacts_of(journal: Journal, candidate: Candidate) -> dict[str, Any]:
    return dict(json.loads(await journal.text(candidate.artifacts))) if candidate.artifacts else {}
