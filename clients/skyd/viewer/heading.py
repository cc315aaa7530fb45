"""The lines at the top: how the search stands, what it has left, and what it is doing."""

import time
from collections.abc import Callable

from textual.content import Content

from skyd._text import wording
from skyd._text.event_lines import Tone
from skyd.reporting import facts
from skyd.viewer import text
from skyd.viewer.state import ViewerState
from skyd_protocol.methods import InFlight
from skyd_protocol.records import Summary
from skyd_protocol.states import State

_TONES: dict[State, Tone] = {State.RUNNING: "good", State.DONE: "plain", State.FAILED: "bad"}
_ATTEMPTS_NAMED = 3


def heading(picture: ViewerState, width: int) -> Content:
    summary = picture.summary
    is_waiting = summary.state is State.RUNNING and not summary.driven
    tone = "warning" if is_waiting else _TONES.get(summary.state, "warning")
    best = text.line(
        f"Best: {wording.best(summary)}", facts.tone(summary.selected, summary) if summary.selected else "plain"
    )
    about = [wording.agent(summary), wording.count(summary.viewers, "viewer") if summary.viewers else ""]
    rows = [
        text.joined([text.line(summary.problem.name).stylize("bold"), best, *(text.line(e, "quiet") for e in about)]),
        text.line(
            summary.reason.capitalize() if is_waiting else f"{summary.state.capitalize()}: {summary.reason}", tone
        ),
        text.joined(map(text.line, _budget(summary))),
    ]
    if not summary.state.settled:
        rows.append(text.line(f"In flight: {_in_flight(picture.in_flight)}"))
    steering = wording.steering(summary.steering[::-1], summary.added_calls[::-1])
    stale = summary.stale and not summary.accepted and wording.staleness(summary.stale)
    remarks: list[tuple[str, Tone]] = [
        (picture.trouble, "bad"),
        (" ".join(f"{each}…" for each in picture.doing), "warning"),
        _acceptance(picture),
        (stale or "", "warning"),
        ("" if summary.state.settled else picture.notice, "warning"),
        *((note, "quiet") for _, note in wording.overruled(summary)),
    ]
    rows += [text.line(*each) for each in remarks if each[0]]
    if steering:  # the newest first, in one line; the log has all of it
        rows.append(text.line(f"Steering: {steering}").truncate(width, ellipsis=True))
    return text.lines(rows)


def _acceptance(picture: ViewerState) -> tuple[str, Tone]:
    name = picture.summary.accepted
    if name and (error := picture.candidate(name).error):
        return wording.regret(name, picture.summary.problem.name, error), "bad"
    return f"{name} was accepted." if name else "", "good"


def _budget(summary: Summary) -> list[str]:
    spend, limits = summary.spend, summary.spec.budget

    def left(spent: float, limit: float | None, shown: Callable[[float], str] = "{:,}".format) -> str:
        return f" ({shown(max(0, limit - spent))} left)" if limit else ""

    iterations = wording.count(spend.iterations, "iteration") + left(spend.iterations, limits.iterations)
    tokens = wording.count(spend.tokens, "token") + left(spend.tokens, limits.tokens)
    price = wording.dollars(spend.cost_usd) + left(spend.cost_usd or 0, limits.cost_usd, wording.dollars)
    return [
        wording.count(spend.evaluations, "evaluation") + left(spend.evaluations, limits.evaluations),
        iterations if limits.iterations else "",
        wording.duration(spend.seconds) + left(spend.seconds, limits.seconds, wording.duration),
        *([tokens, price] if summary.spec.models else [price] if summary.spec.command else ["no cost"]),
    ]


def _in_flight(attempts: list[InFlight]) -> str:
    """Many are counted by stage, rather than named."""
    if len(attempts) > _ATTEMPTS_NAMED:
        stages = [each.stage for each in attempts]
        counts = ", ".join(f"{stages.count(each)} {each}" for each in dict.fromkeys(sorted(stages, reverse=True)))
        return f"{counts}; the oldest for {_age(attempts[0])}"
    moves = (f"{each.action.operator} {each.action.target_id or ''}".rstrip() for each in attempts)
    return " · ".join(f"{move}, {e.stage} {_age(e)}" for move, e in zip(moves, attempts, strict=True)) or "nothing"


def _age(attempt: InFlight) -> str:
    return f"{max(0, time.time() - attempt.started):.0f} s"
