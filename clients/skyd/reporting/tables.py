"""Candidates as data: rows for a data frame, CSV for a spreadsheet, and JSON with every text in it."""

import csv
import io
import re
from typing import Any

import msgspec

from skyd.client import Client
from skyd.reporting import facts
from skyd_protocol.records import Candidate, Summary

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def row(candidate: Candidate, summary: Summary) -> dict[str, Any]:
    """A metric that shares a column's name goes under `metric_<name>`."""
    own = {
        "parent_id": candidate.parent_id,
        "inspiration_ids": candidate.inspiration_ids,
        "generation": candidate.generation,
        "operator": candidate.operator.value,
        "kind": candidate.kind,
        "status": candidate.status.value,
        "verdict": candidate.judgement.verdict.value if candidate.judgement else candidate.status.value,
        "val_score": candidate.val_score,
        "holdout_score": candidate.holdout_score,
        "best": bool(summary.best and summary.best.candidate_id == candidate.candidate_id),
        "selected": facts.is_selected(candidate, summary),
        "trials": len(candidate.trials),
        "tokens": candidate.agent.tokens,
        "cost_usd": candidate.agent.cost_usd,
        "created": candidate.created,
        "agent_seconds": candidate.agent.seconds,
        "evaluation_seconds": sum(each.seconds for each in candidate.trials),
        "summary": candidate.summary,
        "error": candidate.error,
    }
    taken = own.keys() | {"candidate_id"}
    numbers = {name: each for name, each in candidate.metrics.items() if isinstance(each, int | float)}
    return own | {f"metric_{name}" if name in taken else name: each for name, each in numbers.items()}


def as_csv(client: Client, summary: Summary) -> bytes:
    candidates = client.all_candidates(summary.ref, holdout=summary.state.settled)
    rows = [{"candidate_id": each.candidate_id} | row(each, summary) for each in candidates]
    columns = dict.fromkeys(["candidate_id", *(name for each in rows for name in each)])
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(each.get(name)) for name in columns] for each in rows)
    return text.getvalue().encode()


def as_json(client: Client, summary: Summary) -> bytes:
    """Each candidate has its texts in place of their hashes."""
    candidates = []
    for each in client.all_candidates(summary.ref):
        texts = msgspec.to_builtins(client.source(summary.ref, each.candidate_id, diff=False))
        del texts["diff"]
        candidates.append(texts.pop("candidate") | texts)
    whole = {"summary": summary, "history": client.history(summary.ref), "candidates": candidates}
    return msgspec.json.format(msgspec.json.encode(whole)) + b"\n"


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, tuple):
        return " ".join(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
