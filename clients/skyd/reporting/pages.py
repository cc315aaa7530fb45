"""Renders HTML: a self-contained report on a search or a profile, or a chart and a table for a notebook."""

import time
from collections.abc import Sequence
from pathlib import Path

from skyd._text import wording
from skyd.client import Client
from skyd.reporting import acceptance, comparisons, facts, lineage
from skyd.reporting.flames import flames_of
from skyd.reporting.staircase import Staircase
from skyd.reporting.templating import template
from skyd_protocol import __version__
from skyd_protocol.comparisons import Comparison
from skyd_protocol.profiles import Profile
from skyd_protocol.records import Candidate, Rise, Summary
from skyd_protocol.specs import Workload

_MAX_DIFFS = 200
_NOTEBOOK_ROWS = 5


def report(client: Client, summary: Summary, candidate_id: str | None) -> bytes:
    """Render the report, which leaves out prompts.

    It opens with the given candidate, or else the accepted one, or else the selected one.
    """
    candidates = client.all_candidates(summary.ref, holdout=summary.state.settled)
    history = client.history(summary.ref)
    featured_id = candidate_id or summary.accepted
    if not featured_id and summary.selected:
        featured_id = summary.selected.candidate_id
    result_rows = [*wording.within_noise(summary, candidates), *acceptance.rows(client, summary)]
    diff_ids = _ids_that_get_a_diff(summary, candidates, history)

    page = template("report.html")
    return page.render(
        summary=summary,
        search_rows=facts.search_rows(summary, *result_rows),
        chart=Staircase.of(summary.problem, candidates, history),
        featured=client.source(summary.ref, featured_id) if featured_id else None,
        tree_rows=lineage.tree(candidates),
        diffs={diff_id: client.change(summary.ref, diff_id) for diff_id in diff_ids},
        file=Path(summary.problem.path).name,
        started=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(summary.started)),
        version=__version__,
    ).encode()


def profile(result: Profile, workload: Workload) -> bytes:
    """Render a flame graph, and a table of the functions."""
    page = template("profile.html")
    return page.render(profile=result, workload=workload, flames=flames_of(result)).encode()


def comparison(result: Comparison) -> bytes:
    """Render the table of a comparison, and each search's curves."""
    page = template("comparison.html")
    rows, findings = comparisons.table(result), comparisons.findings(result)
    return page.render(result=result, rows=rows, findings=findings, charts=comparisons.charts(result)).encode()


def notebook(summary: Summary, candidates: Sequence[Candidate], history: Sequence[Rise]) -> str:
    """Render what a notebook shows for a search: its chart, and its best few candidates."""
    page = template("notebook.html")
    return page.render(
        summary=summary,
        chart=Staircase.of(summary.problem, candidates, history),
        leaders=_best_first(candidates, summary)[:_NOTEBOOK_ROWS],
    )


def _ids_that_get_a_diff(summary: Summary, candidates: Sequence[Candidate], history: Sequence[Rise]) -> list[str]:
    """Choose whose diffs the report holds: the latest leaders, up to half of the limit, and then the best others."""
    latest_leaders = [rise.candidate_id for rise in reversed(history)][: _MAX_DIFFS // 2]
    ranked = [candidate.candidate_id for candidate in _best_first(candidates, summary)]
    without_repeats = list(dict.fromkeys(latest_leaders + ranked))
    return without_repeats[:_MAX_DIFFS]


def _best_first(candidates: Sequence[Candidate], summary: Summary) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: facts.rank(candidate, summary))
