"""Turns a search's events into the lines that the terminal prints and the viewer's log holds."""

from typing import Literal, NamedTuple

from skyd._text import wording
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Summary, Topic
from skyd_protocol.states import State
from skyd_protocol.verdicts import Verdict

Tone = Literal["good", "bad", "warning", "quiet", "plain"]

_WITHOUT_A_CHILD = ("tune", "advise", "rescore")
_NO_CANDIDATE = "----"
_RESULT_WIDTH = 26
_REPORTED_BY_OTHER_EVENTS = (OutcomeKind.EVALUATED, OutcomeKind.TUNED, OutcomeKind.PARKED)
_TOPICS = {
    Topic.IDEAS: "new ideas to try",
    Topic.STANCES: "how to diverge, and how to refine",
    Topic.STRATEGY: "a new strategy for picking parents",
}


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


class Narrator:
    """Makes lines of events, which must come in order. It remembers each candidate's origin, to show with its score."""

    def __init__(self) -> None:
        self._parent_by_attempt: dict[int, str] = {}
        self._description_by_candidate: dict[str, str] = {}
        self._is_driven = False
        self._is_paused = False

    def line(self, event: events.Event, summary: Summary) -> Line | None:
        """Return the event's line, or None if it needs none."""
        match event:
            case events.AttemptStarted(action=action) if action.target_id and action.operator not in _WITHOUT_A_CHILD:
                self._parent_by_attempt[event.attempt] = action.target_id
            case events.CandidateWritten():
                self._description_by_candidate[event.candidate_id] = self._describe_candidate(event)
            case events.CandidateScored() if event.evaluation.judgement or not wording.seeks_speed(summary.problem):
                return _score_line(event, self._description_by_candidate.pop(event.candidate_id, ""), summary)
            case events.CandidateTuned():
                return _score_line(event, f"tuned: {wording.values(event.params)}", summary)
            case events.CandidateRejudged():
                return _score_line(event, "judged again", summary)
            case events.HoldoutScored():
                result = "failed" if event.score is None else wording.score(event.score)
                return Line(_columns(event.candidate_id, result, "on the holdout split"))
            case events.AgentAnswered() if event.looked:
                return Line(_columns(_NO_CANDIDATE, "looked", wording.gist("; ".join(event.looked))), "quiet")
            case events.Advised():
                return Line(_columns(_NO_CANDIDATE, "advised", _TOPICS[event.topic]))
            case events.AdviceWithdrawn():
                return Line(f"{event.reason} The one before it takes over.", "warning")
            case events.AttemptEnded(kind=OutcomeKind.ADVISED):
                return Line(_columns(_NO_CANDIDATE, "no advice", event.reason), "quiet") if event.reason else None
            case events.AttemptEnded(exhausted=False) if event.kind not in _REPORTED_BY_OTHER_EVENTS:
                return Line(_columns(_NO_CANDIDATE, event.kind.replace("_", " "), event.reason or ""), "quiet")
            case events.StateChanged():
                return self._pause_line(event)
            case events.Steered():
                return Line(f"Steered: {wording.steering([event.text], event.calls)}", "warning")
            case events.StaleChanged():
                return Line(wording.staleness(event.reason), "warning")
            case events.Withdrawn():
                return Line(f"Withdrawn: {event.reason}", "bad")
            case events.Moved():
                return Line(f"The function's file is now {event.path}.", "warning")
            case events.Notice():
                return Line(event.text, "warning")
        return None

    def _describe_candidate(self, event: events.CandidateWritten) -> str:
        if inherited := event.inherited:
            return f"was {'a failure' if inherited.score is None else wording.score(inherited.score)}"
        if not event.attempt:
            return "as given"
        parent = self._parent_by_attempt.pop(event.attempt, None)
        description = f"from {parent}: {event.summary}" if parent else event.summary
        return description.rstrip(": ")

    def _pause_line(self, event: events.StateChanged) -> Line | None:
        """Report a pause, and the end of one. A search that waits for its very first step is not paused."""
        was_driven, was_paused = self._is_driven, self._is_paused
        is_waiting = event.state is State.RUNNING and not event.driven
        self._is_driven = event.driven
        self._is_paused = is_waiting and (was_driven or was_paused)
        if self._is_paused and not was_paused:
            return Line("Paused. `skyd resume` goes on.", "warning")
        if was_paused and event.driven:
            return Line("Searching again.", "warning")
        return None


def _score_line(
    event: events.CandidateScored | events.CandidateTuned | events.CandidateRejudged, detail: str, summary: Summary
) -> Line:
    evaluation = event.evaluation
    text = _columns(event.candidate_id, wording.evaluation(evaluation), wording.gist(evaluation.error or detail))
    if evaluation.error:
        return Line(text.rstrip(), "bad")
    if evaluation.judgement:
        is_gain = evaluation.judgement.verdict is Verdict.FASTER
    else:
        best = summary.best
        is_gain = best is not None and best.candidate_id == event.candidate_id and best.val_score == evaluation.score
    return Line(text.rstrip(), "good" if is_gain else "plain")


def _columns(candidate_id: str, result: str, detail: str) -> str:
    return f"{candidate_id}  {result:<{_RESULT_WIDTH}} {detail}"
