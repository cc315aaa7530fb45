"""A search's events as lines for a person: what the terminal prints, and what the viewer's log holds."""

from typing import Literal, NamedTuple

from skyd._text import wording
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Summary, Topic
from skyd_protocol.states import State
from skyd_protocol.verdicts import Verdict

Tone = Literal["good", "bad", "warning", "quiet", "plain"]

_UNREMARKABLE = (OutcomeKind.EVALUATED, OutcomeKind.TUNED, OutcomeKind.PARKED)
_ADVICE = {
    Topic.IDEAS: "new ideas to try",
    Topic.STANCES: "how to diverge, and how to refine",
    Topic.STRATEGY: "a new strategy for picking parents",
}


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


class Narrator:
    """Give it the events in order. It remembers what each attempt did, to say so beside the score."""

    def __init__(self) -> None:
        self._stories: dict[str | int, str] = {}
        self._driven = False
        self._paused = False

    def line(self, event: events.Event, summary: Summary) -> Line | None:
        match event:
            case events.AttemptStarted(action=action) if action.target_id and action.operator not in ("tune", "advise"):
                self._stories[event.attempt] = f"from {action.target_id}: "
            case events.CandidateWritten():
                told = self._stories.pop(event.attempt, "") + event.summary
                self._stories[event.candidate_id] = told.rstrip(": ") if event.attempt else "as given"
            case events.CandidateScored() if event.evaluation.judgement or not wording.is_function(summary.problem):
                return _score(event, self._stories.pop(event.candidate_id, ""), summary)
            case events.CandidateTuned():
                return _score(event, f"tuned: {wording.values(event.params)}", summary)
            case events.CandidateRejudged():
                return _score(event, "judged again", summary)
            case events.HoldoutScored():
                figure = "failed" if event.score is None else wording.score(event.score)
                return Line(f"{event.candidate_id}  {figure:<14} on the holdout split")
            case events.AgentAnswered() if event.looked:
                return Line(f"----  {'looked':<14} {wording.gist('; '.join(event.looked))}", "quiet")
            case events.Advised():
                return Line(f"----  {'advised':<14} {_ADVICE[event.topic]}")
            case events.AdviceWithdrawn():
                return Line(f"{event.reason} The one before it takes over.", "warning")
            case events.AttemptEnded(kind=OutcomeKind.ADVISED):
                return Line(f"----  {'no advice':<14} {event.reason}", "quiet") if event.reason else None
            case events.AttemptEnded(exhausted=False) if event.kind not in _UNREMARKABLE:
                return Line(f"----  {event.kind.replace('_', ' '):<14} {event.reason}", "quiet")
            case events.StateChanged():
                return self._state(event)
            case events.Steered():
                return Line(f"Steered: {wording.steering(filter(None, [event.text]), event.calls)}", "warning")
            case events.StaleChanged():
                return Line(wording.staleness(event.reason), "warning")
            case events.Withdrawn():
                return Line(f"Withdrawn: {event.reason}", "bad")
            case events.Moved():
                return Line(f"The function's file is now {event.path}.", "warning")
            case events.Notice():
                return Line(event.text, "warning")
        return None

    def _state(self, event: events.StateChanged) -> Line | None:
        was_driven, was_paused = self._driven, self._paused
        self._driven = event.driven
        self._paused = event.state is State.RUNNING and not event.driven and (was_driven or was_paused)
        if self._paused and not was_paused:
            return Line("Paused. `skyd resume` goes on.", "warning")
        return Line("Searching again.", "warning") if was_paused and event.driven else None


def _score(
    event: events.CandidateScored | events.CandidateTuned | events.CandidateRejudged, detail: str, summary: Summary
) -> Line:
    result = event.evaluation
    leads = summary.best and (summary.best.candidate_id, summary.best.val_score) == (event.candidate_id, result.score)
    gains = result.judgement.verdict is Verdict.FASTER if result.judgement else leads
    text = f"{event.candidate_id}  {wording.evaluation(result):<14} {wording.gist(result.error or detail)}"
    return Line(text.rstrip(), "bad" if result.error else "good" if gains else "plain")
