"""Describes the page's chart for plotly.js: the scores so far, or the Pareto front."""

import html
import itertools
from collections.abc import Sequence
from typing import Any

from skyd._live.state import ViewerState
from skyd._text import wording
from skyd.reporting import facts
from skyd.reporting.staircase import Staircase
from skyd.web.place import Axis
from skyd_protocol.records import Candidate, Summary

Figure = dict[str, Any]

_COLOURS = {"good": "#2da44e", "bad": "#e5534b"}
_GREY, _BLUE = "#8c959f", "#2f81f7"
_DOT_GRID = (120, 30)
"""Coarser than the report's, since the page draws its dots again at every change."""


def axes(summary: Summary) -> list[Axis]:
    """Those along which there is something to show."""
    spend = summary.spend
    has: dict[Axis, object] = {"attempts": True, "cost": spend.cost_usd, "tokens": spend.tokens, "front": summary.front}
    return [axis for axis in has if has[axis]]


def figure(state: ViewerState, axis: Axis) -> Figure:
    if axis not in axes(state.summary):
        axis = "attempts"
    return _front(state) if axis == "front" else _scores(state, axis)


def _scores(state: ViewerState, axis: Axis) -> Figure:
    summary, candidates = state.summary, state.candidates
    chart = Staircase.of(summary.problem, candidates, state.history)
    x_by_id = dict(zip(state.index_by_id, _positions(candidates, axis), strict=True))

    shown = [dot.candidate for dot in chart.visible_dots(*_DOT_GRID)]
    dots = _dots(shown, summary)
    dots["x"] = [x_by_id[each.candidate_id] for each in shown]
    dots["y"] = [chart.axis.low if each.val_score is None else chart.axis.clamp(each.val_score) for each in shown]

    for index, (candidate, y) in enumerate(zip(shown, dots["y"], strict=True)):
        if candidate.val_score is not None and candidate.val_score != y:  # it lies beyond the end of the axis
            dots["marker"]["symbol"][index] = "triangle-down" if candidate.val_score < y else "triangle-up"

    rises = [rise for rise in state.history if rise.candidate_id in x_by_id]
    # Tuning can lift an old candidate into the lead, and the stairs do not turn back for it.
    corners = list(itertools.accumulate((x_by_id[rise.candidate_id] for rise in rises), max))
    scores = [rise.score for rise in rises]
    stairs = _line([*corners, max(x_by_id.values(), default=0)], scores + scores[-1:], "hv")

    names = {"attempts": "attempts", "cost": "dollars spent on candidates", "tokens": "tokens spent on candidates"}
    x_axis, y_axis = _axis(names[axis]), _axis(summary.problem.metric)
    if axis == "attempts" and summary.spend.attempts < 10:
        x_axis["dtick"] = 1
    if chart.axis.shows_speedups:
        y_axis |= {"type": "log", "minorloglabels": "complete", "ticksuffix": "×"}
    return {"data": [stairs, dots], "layout": {"xaxis": x_axis, "yaxis": y_axis}}


def _positions(candidates: Sequence[Candidate], axis: Axis) -> list[float]:
    if axis == "attempts":
        return [each.attempt for each in candidates]
    spent = [(each.agent.cost_usd or 0) if axis == "cost" else each.agent.tokens for each in candidates]
    return list(itertools.accumulate(spent))


def _front(state: ViewerState) -> Figure:
    """The front, by its first two objectives."""
    front = [point for point in state.summary.front if point.candidate_id in state.index_by_id]
    x_name, y_name, *_ = state.summary.front[0].objectives
    xs, ys = [point.objectives[x_name] for point in front], [point.objectives[y_name] for point in front]
    dots = _dots([state.candidate(point.candidate_id) for point in front], state.summary) | {"x": xs, "y": ys}
    return {"data": [_line(xs, ys, "linear"), dots], "layout": {"xaxis": _axis(x_name), "yaxis": _axis(y_name)}}


def _dots(candidates: Sequence[Candidate], summary: Summary) -> Figure:
    return {
        "mode": "markers",
        "customdata": [each.candidate_id for each in candidates],
        "hovertext": [_plain(f"{each.candidate_id}: {facts.short_result(each, summary)}") for each in candidates],
        "hoverinfo": "text",
        "marker": {
            "size": 9 if len(candidates) < 200 else 4,
            "color": [_COLOURS.get(facts.tone(each, summary), _GREY) for each in candidates],
            "symbol": ["x" if each.val_score is None else "circle" for each in candidates],
        },
    }


def _line(xs: Sequence[float], ys: Sequence[float], shape: str) -> Figure:
    return {"mode": "lines", "x": xs, "y": ys, "line": {"shape": shape, "color": _BLUE}, "hoverinfo": "skip"}


def _axis(name: str) -> Figure:
    return {"title": {"text": _plain(name)}, "gridcolor": "rgba(140,149,159,.2)", "zeroline": False, "automargin": True}


def _plain(text: str) -> str:
    """plotly.js reads some HTML in a label, links included."""
    return html.escape(wording.inert(text), quote=False)
