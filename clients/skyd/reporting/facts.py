"""Describes a search or a candidate in labelled rows and short cells, for the terminal, the viewer and the report."""

import math

from msgspec.structs import replace

from skyd._text import wording
from skyd._text.event_lines import Tone
from skyd._text.evidence import evidence_rows, remaining_rows
from skyd._text.wording import Row
from skyd_protocol.records import Candidate, Spend, Status, Summary
from skyd_protocol.verdicts import Verdict

_MOST_OF_A_FRONT = 10


def search_rows(summary: Summary, *result_rows: Row) -> list[Row]:
    """The rows that describe a search. `result_rows` go after those on its best candidate."""
    problem = summary.problem
    rows: list[Row] = []
    if not wording.seeks_speed(problem):
        direction = "higher" if problem.higher_is_better else "lower"
        rows.append(("Metric", f"{problem.metric}, {direction} is better"))
    rows += [
        ("State", f"{summary.state}: {summary.reason}"),
        ("Agent", wording.agent(summary)),
        ("Started from", summary.spec.origin.ref if summary.spec.origin else ""),
        ("Learned from", ", ".join(lesson.ref for lesson in summary.lessons)),
        ("Steering", wording.steering(summary.steering, summary.added_calls)),
        ("Sandbox", problem.sandbox),
        ("Spent", wording.spent(summary.spend)),
        ("Best", wording.best(summary)),
        *wording.overruled(summary),
        *remaining_rows(summary),
        *front_rows(summary),
    ]
    if summary.selected:
        rows.append(("In doubt", wording.doubt(summary.selected, summary)))
    rows += result_rows
    if summary.stale and not summary.accepted:
        rows.append(("Stale", summary.stale))
    return _without_empty(rows)


def front_rows(summary: Summary) -> list[Row]:
    """The Pareto front. Of a long one, both ends and some points between them."""
    front = summary.front
    count = min(len(front), _MOST_OF_A_FRONT)
    shown = [front[round(number * (len(front) - 1) / max(1, count - 1))] for number in range(count)]
    rows = [("Front", f"{point.candidate_id}: {wording.values(point.objectives)}") for point in shown]
    return rows + ([("Front", f"and {len(front) - count:,} more")] if len(front) > count else [])


def candidate_rows(candidate: Candidate, summary: Summary) -> list[Row]:
    """The rows that describe a candidate: its evidence or metrics, and where it came from."""
    rows = [("In doubt", wording.doubt(candidate, summary))]
    if candidate.holdout_score is not None:
        rows.append(("Holdout", wording.score(candidate.holdout_score)))

    if candidate.judgement:
        rows += evidence_rows(candidate.judgement)
    else:
        rows += [
            ("Error", candidate.error or ""),
            ("Metrics", wording.other_metrics(candidate.metrics, summary.problem.metric)),
            ("Parameters", wording.values(candidate.params)),
        ]
        if len(candidate.trials) > 1:
            rows.append(("Trials", str(len(candidate.trials))))

    ancestry = origin(candidate)
    if candidate.inspiration_ids:
        ancestry += f" with {', '.join(candidate.inspiration_ids)}"
    rows += [("From", ancestry), ("Change", candidate.summary)]

    if inherited := candidate.inherited:
        before = "no score" if inherited.score is None else f"the score {wording.score(inherited.score)}"
        rows += [("Inherited", f"as {inherited.candidate_id}, which had {before}"), ("Model", candidate.model or "")]
    elif candidate.model:
        usage = candidate.agent
        cost = wording.cost(Spend(tokens=usage.tokens, cost_usd=usage.cost_usd))
        rows.append(("Model", f"{candidate.model}: {cost}, {wording.duration(usage.seconds)}"))
    return _without_empty(rows)


def short_result(candidate: Candidate, summary: Summary) -> str:
    """A candidate's result, short enough for a column. It ends in a question mark if it is in doubt."""
    result = wording.result(replace(candidate, holdout_score=None), summary.problem)
    if wording.doubt(candidate, summary):
        result += "?"
    return result


def origin(candidate: Candidate) -> str:
    """A candidate's operator and parent, such as "improve c003"."""
    return f"{candidate.operator} {candidate.parent_id or ''}".rstrip()


def detail(candidate: Candidate) -> str:
    """One line on a candidate's error, or else on what it changed."""
    return wording.gist(candidate.error or candidate.summary)


def tone(candidate: Candidate, summary: Summary) -> Tone:
    """The tone, and so the colour, in which a candidate's result is shown."""
    if candidate.status in (Status.PENDING, Status.ABANDONED):
        return "quiet"
    if candidate.val_score is None:
        return "bad"
    if candidate.judgement:
        is_gain = candidate.judgement.verdict is Verdict.FASTER
    else:
        is_gain = is_selected(candidate, summary) and not candidate.operator.is_starting_point
    return "good" if is_gain else "plain"


def is_selected(candidate: Candidate, summary: Summary) -> bool:
    return summary.selected is not None and summary.selected.candidate_id == candidate.candidate_id


def rank(candidate: Candidate, summary: Summary) -> tuple[bool, float]:
    """A sort key: the selected candidate first, then the others from the best score down, then those with no score."""
    if candidate.val_score is None:
        score_key = math.inf
    elif summary.problem.higher_is_better:
        score_key = -candidate.val_score
    else:
        score_key = candidate.val_score
    return not is_selected(candidate, summary), score_key


def _without_empty(rows: list[Row]) -> list[Row]:
    return [(label, text) for label, text in rows if text]
