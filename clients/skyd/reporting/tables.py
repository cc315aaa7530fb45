"""Exports candidates as data: rows for a data frame, CSV for a spreadsheet, and JSON that holds every text."""

import csv
import io
import re
from typing import Any

import msgspec

from skyd.client import Client
from skyd.reporting import facts
from skyd_protocol.records import Candidate, Summary

_FORMULA_START = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
"""Matches the start of any text that a spreadsheet might run as a formula."""


def row(candidate: Candidate, summary: Summary) -> dict[str, Any]:
    """A candidate's values by column, without its id.

    Every numeric metric gets a column too, called `metric_<name>` if its own name is taken.
    """
    values = {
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
        "evaluation_seconds": sum(trial.seconds for trial in candidate.trials),
        "summary": candidate.summary,
        "error": candidate.error,
        "model": candidate.model,
        "iteration": candidate.iteration,
    }
    taken_names = values.keys() | {"candidate_id"}
    for name, metric in candidate.metrics.items():
        if isinstance(metric, int | float):
            column = f"metric_{name}" if name in taken_names else name
            values[column] = metric
    return values


def as_csv(client: Client, summary: Summary) -> bytes:
    candidates = client.all_candidates(summary.ref, holdout=summary.state.settled)
    rows = [{"candidate_id": candidate.candidate_id} | row(candidate, summary) for candidate in candidates]
    # Candidates may report different metrics. This is an ordered set of the columns of them all.
    columns = dict.fromkeys(["candidate_id"])
    for values in rows:
        columns |= dict.fromkeys(values)

    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow([_csv_cell(column) for column in columns])
    for values in rows:
        writer.writerow([_csv_cell(values.get(column)) for column in columns])
    return output.getvalue().encode()


def as_json(client: Client, summary: Summary) -> bytes:
    """The whole search as JSON. A candidate holds its source, prompt and reply in place of their hashes."""
    records = []
    for candidate in client.all_candidates(summary.ref):
        texts = msgspec.to_builtins(client.source(summary.ref, candidate.candidate_id, diff=False))
        del texts["diff"]
        record = texts.pop("candidate")
        records.append(record | texts)
    document = {"summary": summary, "history": client.history(summary.ref), "candidates": records}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _csv_cell(value: object) -> object:
    if isinstance(value, tuple):
        return " ".join(value)
    if isinstance(value, str) and _FORMULA_START.match(value):
        return f"'{value}"  # the apostrophe keeps a spreadsheet from running it
    return value
