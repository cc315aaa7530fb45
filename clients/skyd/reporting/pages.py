"""A search as HTML: a report that needs nothing beside it, and a notebook's table and chart."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

import jinja2

from skyd._text import wording
from skyd.client import Client
from skyd.reporting import acceptance, facts, lineage
from skyd.reporting.staircase import Point, Staircase
from skyd_protocol import __version__
from skyd_protocol.records import Candidate, Rise, Summary

_MOST_DIFFS = 200
_NOTEBOOK_ROWS = 5
_DOTS_ACROSS, _DOTS_UP = 300, 80


def report(client: Client, summary: Summary, candidate: str | None) -> bytes:
    """It leads with that candidate, or else the one that was accepted or ships. Prompts are left out."""
    candidates = client.all_candidates(summary.ref, holdout=summary.state.settled)
    history = client.history(summary.ref)
    name = candidate or summary.accepted or (summary.selected and summary.selected.candidate_id)
    ranked = sorted(candidates, key=lambda each: facts.rank(each, summary))
    leaders = [each.candidate_id for each in reversed(history)][: _MOST_DIFFS // 2]
    shown = list(dict.fromkeys([*leaders, *(each.candidate_id for each in ranked)]))[:_MOST_DIFFS]
    page = _templates().get_template("report.html")
    return page.render(
        summary=summary,
        search_rows=facts.of_search(
            summary, *wording.within_noise(summary, candidates), *acceptance.rows(client, summary)
        ),
        chart=Staircase.of(summary.problem, candidates, history),
        featured=client.source(summary.ref, name) if name else None,
        branches=lineage.tree(candidates),
        diffs={each: client.change(summary.ref, each) for each in shown},
        file=Path(summary.problem.path).name,
        started=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(summary.started)),
        version=__version__,
    ).encode()


def notebook(summary: Summary, candidates: Sequence[Candidate], history: Sequence[Rise]) -> str:
    page = _templates().get_template("notebook.html")
    return page.render(
        summary=summary,
        chart=Staircase.of(summary.problem, candidates, history),
        leaders=sorted(candidates, key=lambda each: facts.rank(each, summary))[:_NOTEBOOK_ROWS],
    )


def _thinned(dots: Sequence[Point]) -> list[Point]:
    """One of those that would cover each other."""
    spots = {(round(each.x * _DOTS_ACROSS), each.y and round(each.y * _DOTS_UP)): each for each in dots}
    return list(spots.values())


def _shown(value: object) -> object:
    """Markup comes only from the templates' own macros, and keeps its type."""
    return wording.inert(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(facts=facts, wording=wording, thinned=_thinned)
    return templates
