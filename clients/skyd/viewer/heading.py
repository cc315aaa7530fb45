"""Builds the lines at the top of the viewer: how the search stands, what budget it has left, and what it is doing."""

import time
from collections import Counter
from collections.abc import Callable

from textual.content import Content

from skyd._live.state import ViewerState
from skyd._text import wording
from skyd._text.event_lines import Tone
from skyd.reporting import facts
from skyd.viewer import text
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Summary
from skyd_protocol.states import State

_STATE_TONES: dict[State, Tone] = {State.RUNNING: "good", State.DONE: "plain", State.FAILED: "bad"}
_MOST_ATTEMPTS_NAMED = 3


def heading(state: ViewerState, width: int) -> Content:
    summary = state.summary
    rows = [_title_row(summary), _state_row(summary), text.joined(text.line(part) for part in _budget_parts(summary))]
    if not summary.state.settled:
        rows.append(text.line(f"In flight: {_describe_in_flight(state.in_flight)}"))
    rows += _remark_rows(state)
    if summary.front:
        front = ", ".join(point.candidate_id for point in summary.front)
        rows.append(text.line(f"Front: {front}").truncate(width, ellipsis=True))
    # Steering gets one line, with the newest first. The log has all of it.
    if steering := wording.steering(reversed(summary.steering), reversed(summary.added_calls)):
        rows.append(text.line(f"Steering: {steering}").truncate(width, ellipsis=True))
    return text.lines(rows)


def _title_row(summary: Summary) -> Content:
    best_tone = facts.tone(summary.selected, summary) if summary.selected else "plain"
    parts = [
        text.line(summary.problem.name).stylize("bold"),
        text.line(f"Best: {wording.best(summary)}", best_tone),
        text.line(wording.agent(summary), "quiet"),
    ]
    if summary.viewers:
        parts.append(text.line(wording.count(summary.viewers, "viewer"), "quiet"))
    return text.joined(parts)


def _state_row(summary: Summary) -> Content:
    is_waiting = summary.state is State.RUNNING and not summary.driven
    if is_waiting:
        return text.line(summary.reason.capitalize(), "warning")
    return text.line(f"{summary.state.capitalize()}: {summary.reason}", _STATE_TONES.get(summary.state, "warning"))


def _remark_rows(state: ViewerState) -> list[Content]:
    summary = state.summary
    rows = []
    if state.sync_error:
        rows.append(text.line(state.sync_error, "bad"))
    if state.activities:
        rows.append(text.line(" ".join(f"{activity}…" for activity in state.activities), "warning"))
    if summary.accepted:
        rows.append(_acceptance_row(state, summary.accepted))
    elif summary.stale:
        rows.append(text.line(wording.staleness(summary.stale), "warning"))
    if state.notice and not summary.state.settled:
        rows.append(text.line(state.notice, "warning"))
    rows += [text.line(note, "quiet") for _, note in wording.overruled(summary)]
    return rows


def _acceptance_row(state: ViewerState, candidate_id: str) -> Content:
    if error := state.candidate(candidate_id).error:
        return text.line(wording.regret(candidate_id, state.summary.problem.name, error), "bad")
    return text.line(f"{candidate_id} was accepted.", "good")


def _budget_parts(summary: Summary) -> list[str]:
    """Return what has been spent of each kind, with what is left of it if it has a limit."""
    spend, limits = summary.spend, summary.spec.budget
    parts = [wording.count(spend.evaluations, "evaluation") + _left(spend.evaluations, limits.evaluations)]
    if limits.iterations:
        parts.append(wording.count(spend.iterations, "iteration") + _left(spend.iterations, limits.iterations))
    parts.append(wording.duration(spend.seconds) + _left(spend.seconds, limits.seconds, wording.duration))
    if summary.spec.models:
        parts.append(wording.count(spend.tokens, "token") + _left(spend.tokens, limits.tokens))
    if summary.spec.models or summary.spec.command:
        parts.append(wording.dollars(spend.cost_usd) + _left(spend.cost_usd or 0, limits.cost_usd, wording.dollars))
    else:
        parts.append("no cost")
    return parts


def _left(spent: float, limit: float | None, format_amount: Callable[[float], str] = "{:,}".format) -> str:
    if not limit:
        return ""
    return f" ({format_amount(max(0, limit - spent))} left)"


def _describe_in_flight(attempts: list[InFlight]) -> str:
    """Name each attempt if there are few, and otherwise count them by stage."""
    if not attempts:
        return "nothing"
    if len(attempts) <= _MOST_ATTEMPTS_NAMED:
        return " · ".join(_describe_attempt(attempt) for attempt in attempts)
    stages = Counter(attempt.stage for attempt in attempts)
    counts = ", ".join(f"{stages[stage]} {stage}" for stage in sorted(stages, reverse=True))
    return f"{counts}; the oldest for {_age(attempts[0])}"


def _describe_attempt(attempt: InFlight) -> str:
    action = f"{attempt.action.operator} {attempt.action.target_id or ''}".rstrip()
    return f"{action}, {attempt.stage} {_age(attempt)}"


def _age(attempt: InFlight) -> str:
    return f"{max(0, time.time() - attempt.started):.0f} s"
