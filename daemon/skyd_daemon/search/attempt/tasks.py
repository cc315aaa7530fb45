"""Gathers what an agent is shown for one attempt."""

import dataclasses
import itertools
import json
import random
from typing import Any

from skyd_daemon.agents.base import Lessons, ShownCandidate, Task, UsageSink
from skyd_daemon.candidate import Overlay
from skyd_daemon.problems.base import Form
from skyd_daemon.search.resources import SearchResources
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.store.journal import Journal
from skyd_protocol.records import Action, Candidate, Stance

_RECENT_CANDIDATES = 12


async def prepare(
    event_log: EventLog, resources: SearchResources, action: Action, rng: random.Random, usage_sink: UsageSink
) -> Task:
    ledger, journal = event_log.ledger, event_log.journal
    candidates = ledger.population.candidates
    parent = candidates.get(action.target_id or "")
    recent = [
        candidate for candidate in _latest_evaluated(candidates) if candidate.candidate_id not in action.recalled_ids
    ]
    original = await text_of(journal, ledger.original_source)
    source = await text_of(journal, parent.source) if parent else original

    # An offline agent reads neither of these, so they are not fetched for it.
    artifacts: dict[str, Any] = {}
    recalled: list[ShownCandidate] = []
    if not ledger.spec.is_offline:
        if parent:
            artifacts = await artifacts_of(journal, parent)
        recalled = [await _recall(event_log, candidates[name]) for name in action.recalled_ids]

    files: Overlay = {}
    if ledger.spec.command and resources.problem.prompt_context.form is Form.FUNCTION:
        files = (await resources.problem.restore(source)).files

    task = Task(
        action=action,
        info=ledger.started.problem,
        prompt_context=resources.problem.prompt_context,
        original=original,
        source=source,
        parent=parent,
        artifacts=artifacts,
        inspirations=[await _inspiration(journal, candidates[name], action) for name in action.inspiration_ids],
        recalled=recalled,
        recent=recent,
        lessons=resources.lessons,
        last_failure=ledger.last_failure,
        setback=ledger.setbacks.get(action.topic or action.target_id),
        steering=ledger.steering,
        known=ledger.fingerprints.keys(),
        rng=rng,
        usage_sink=usage_sink,
        files=files,
    )
    if action.stance is Stance.AFRESH:
        return dataclasses.replace(task, recent=(), lessons=Lessons(), last_failure=None, setback=None)
    return task


def _latest_evaluated(candidates: dict[str, Candidate]) -> list[Candidate]:
    """Return the last few candidates that attempts wrote and evaluated, oldest first."""
    newest_first = (candidate for candidate in reversed(candidates.values()) if candidate.attempt and candidate.trials)
    latest = list(itertools.islice(newest_first, _RECENT_CANDIDATES))
    latest.reverse()
    return latest


async def _inspiration(journal: Journal, candidate: Candidate, action: Action) -> ShownCandidate:
    source = await text_of(journal, candidate.source)
    artifacts = await artifacts_of(journal, candidate) if action.stance is Stance.COMBINE else {}
    return ShownCandidate(candidate, source, artifacts)


async def _recall(event_log: EventLog, candidate: Candidate) -> ShownCandidate:
    journal, ledger = event_log.journal, event_log.ledger
    parent = ledger.population.candidates.get(candidate.parent_id or "")
    before = await text_of(journal, parent.source if parent else ledger.original_source)
    after = await text_of(journal, candidate.source)
    return ShownCandidate(candidate, _rough_diff(before, after), await artifacts_of(journal, candidate), parent)


def _rough_diff(before: str, after: str) -> str:
    """List the lines that only one text has. A model needs only the gist, and a true diff is slow on long programs."""
    old_lines = dict.fromkeys(before.split("\n"))
    new_lines = dict.fromkeys(after.split("\n"))
    added = [f"+{line}" for line in new_lines if line not in old_lines]
    removed = [f"-{line}" for line in old_lines if line not in new_lines]
    return "\n".join(added + removed)


async def text_of(journal: Journal, digest: str | None) -> str:
    """Return the stored text with this hash. Without a hash, the text is empty."""
    return await journal.text(digest) if digest else ""


async def artifacts_of(journal: Journal, candidate: Candidate) -> dict[str, Any]:
    if not candidate.artifacts:
        return {}
    return dict(json.loads(await journal.text(candidate.artifacts)))
