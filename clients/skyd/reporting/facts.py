"""What there is to say of a search and of one candidate, as labelled lines."""

from msgspec.structs import replace

from skyd._text import wording
from skyd._text.event_lines import Tone
from skyd_protocol.records import Candidate, Spend, Status, Summary
from skyd_protocol.verdicts import Verdict

Row = tuple[str, str]


def of_search(summary: Summary, *more: Row) -> list[Row]:
    """`more` rows follow the one on its best."""
    problem = summary.problem
    direction = "higher" if problem.higher_is_better else "lower"
    return _given(
        ("Metric", "" if wording.is_function(problem) else f"{problem.metric}, {direction} is better"),
        ("State", f"{summary.state}: {summary.reason}"),
        ("Agent", wording.agent(summary)),
        ("Learned from", ", ".join(each.ref for each in summary.lessons)),
        ("Steering", wording.steering(summary.steering, summary.added_calls)),
        ("Sandbox", problem.sandbox),
        ("Spent", wording.spent(summary.spend)),
        ("Best", wording.best(summary)),
        *wording.overruled(summary),
        ("In doubt", wording.doubt(summary.selected, summary) if summary.selected else ""),
        *more,
        ("Stale", "" if summary.accepted else summary.stale or ""),
    )


def of_candidate(candidate: Candidate, summary: Summary) -> list[Row]:
    usage, problem = candidate.agent, summary.problem
    price = wording.cost(Spend(tokens=usage.tokens, cost_usd=usage.cost_usd))
    if candidate.judgement:
        findings = wording.evidence(candidate.judgement)
    else:
        findings = [
            ("Error", candidate.error or ""),
            ("Metrics", wording.other_metrics(candidate.metrics, problem.metric)),
            ("Parameters", wording.values(candidate.params)),
            ("Trials", str(len(candidate.trials)) if len(candidate.trials) > 1 else ""),
        ]
    return _given(
        ("In doubt", wording.doubt(candidate, summary)),
        ("Holdout", "" if candidate.holdout_score is None else wording.score(candidate.holdout_score)),
        *findings,
        ("From", " with ".join(filter(None, [origin(candidate), ", ".join(candidate.inspiration_ids)]))),
        ("Change", candidate.summary),
        ("Model", f"{candidate.model}: {price}, {wording.duration(usage.seconds)}" if candidate.model else ""),
    )


def figure(candidate: Candidate, summary: Summary) -> str:
    """Its result, short enough for a column. One that is in doubt gets a question mark."""
    shown = wording.result(replace(candidate, holdout_score=None), summary.problem)
    return f"{shown}?" if wording.doubt(candidate, summary) else shown


def origin(candidate: Candidate) -> str:
    return f"{candidate.operator} {candidate.parent_id or ''}".rstrip()


def detail(candidate: Candidate) -> str:
    return wording.gist(candidate.error or candidate.summary)


def tone(candidate: Candidate, summary: Summary) -> Tone:
    if candidate.status in (Status.PENDING, Status.ABANDONED):
        return "quiet"
    if candidate.val_score is None:
        return "bad"
    if candidate.judgement:
        return "good" if candidate.judgement.verdict is Verdict.FASTER else "plain"
    return "good" if is_selected(candidate, summary) and not candidate.operator.is_floor else "plain"


def is_selected(candidate: Candidate, summary: Summary) -> bool:
    return summary.selected is not None and summary.selected.candidate_id == candidate.candidate_id


def rank(candidate: Candidate, summary: Summary) -> tuple[bool, float]:
    """A key that sorts the one that ships first, then the others from the best score down."""
    sign = -1 if summary.problem.higher_is_better else 1
    score = candidate.val_score
    return not is_selected(candidate, summary), float("inf") if score is None else sign * score


def _given(*rows: Row) -> list[Row]:
    return [each for each in rows if each[1]]
