"""What a search has found, in a form to read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyd import client
from skyd._text import wording
from skyd.reporting import tables
from skyd.views import Journal
from skyd_protocol.records import Candidate, Lesson, Rise, Spend, Summary, Value
from skyd_protocol.specs import Budget
from skyd_protocol.states import State

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Meta:
    """How a search was set up. `climber` names its algorithm, with the constants that it was given."""

    problem: str
    metric: str
    higher_is_better: bool
    climber: dict[str, Any]
    models: tuple[str, ...]
    budget: Budget
    tags: tuple[str, ...]


class SearchOutcome:
    """A search that is running is read again at each look; one that has settled, once. Only `steer` writes."""

    def __init__(self, ref: str | None = None) -> None:
        self._client = client.reader()
        self._settled: tuple[Summary, Journal, list[Rise]] | None = None
        self.ref = self._read(ref).ref

    def __repr__(self) -> str:
        status = self.status
        taught = f", given {wording.count(len(status.lessons), 'lesson')}" if status.lessons else ""
        return f"<SearchOutcome {self.ref}: {status.state}, best: {wording.best(status)}{taught}>"

    def _repr_html_(self) -> str:
        from skyd.reporting import pages  # slow to import

        return pages.notebook(self.status, self.candidates, self.history)

    def _read(self, ref: str | None) -> Summary:
        summary = self._client.open_search(ref)
        if summary.state.settled:
            self._settled = (
                summary,
                Journal.read(self._client, summary, holdout=True),
                self._client.history(summary.ref),
            )
        return summary

    @property
    def status(self) -> Summary:
        """The daemon's summary of the search."""
        return self._settled[0] if self._settled else self._read(self.ref)

    @property
    def journal(self) -> Journal:
        """The whole record, holdout scores included."""
        status = self.status
        return self._settled[1] if self._settled else Journal.read(self._client, status, holdout=True)

    @property
    def history(self) -> list[Rise]:
        """Each time that the best score got better, as `(minutes, candidate_id, score)`."""
        return list(self._settled[2]) if self._settled else self._client.history(self.ref)

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def error(self) -> str | None:
        """Why it ended short of being done."""
        status = self.status
        return None if status.state in (State.RUNNING, State.DONE) else status.reason

    @property
    def search_dir(self) -> Path:
        return Path(self.status.folder)

    @property
    def run_dir(self) -> Path:
        return self.search_dir.parent

    @property
    def best(self) -> Candidate | None:
        """The leader by validation score."""
        return self.status.best

    @property
    def selected(self) -> Candidate | None:
        """The one that ships: the best, unless the holdout split ranks another higher."""
        return self.status.selected

    @property
    def candidates(self) -> list[Candidate]:
        return list(self.journal.candidates.values())

    @property
    def spend(self) -> Spend:
        return self.status.spend

    @property
    def solution(self) -> str | None:
        """The selected candidate's source."""
        selected = self.selected
        return self.source(selected.candidate_id) if selected else None

    @property
    def params(self) -> dict[str, Value]:
        """The values of the selected candidate's best trial."""
        selected = self.selected
        return dict(selected.params) if selected else {}

    @property
    def lessons(self) -> list[Lesson]:
        """What earlier searches told this one: each one's `ref` and `card`, the newest first."""
        return list(self.status.lessons)

    @property
    def meta(self) -> Meta:
        status = self.status
        problem, spec = status.problem, status.spec
        climber = {"search": spec.search, "policy": spec.policy, "options": spec.options, "parallel": spec.parallel}
        models = tuple(each.name for each in spec.models)
        return Meta(problem.name, problem.metric, problem.higher_is_better, climber, models, spec.budget, spec.tags)

    def source(self, candidate_id: str) -> str | None:
        """None for a candidate that has no source, such as a baseline that is only a score."""
        return self._client.source(self.ref, candidate_id, diff=False).source

    def steer(self, text: str | None = None, *, calls: Iterable[str] = ()) -> None:
        """Every later prompt carries the `text`. `calls` add to a function's inputs, and it is judged again."""
        self._client.steer(self.ref, text=text, calls=(calls,) if isinstance(calls, str) else tuple(calls))
        self._settled = None

    def to_frame(self) -> "pandas.DataFrame":
        """One row a candidate. A metric that shares a column's name goes under `metric_<name>`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame() needs pandas. Install it, or skyd[pandas].") from error
        status = self.status
        rows = {each.candidate_id: tables.row(each, status) for each in self.candidates}
        return pandas.DataFrame.from_dict(rows, orient="index").rename_axis("candidate_id")


def open_search(ref: str | None = None) -> SearchOutcome:
    """A search by its ref or run id, or else the most recently active one. Raises `LookupError` if there is none."""
    return SearchOutcome(ref)
