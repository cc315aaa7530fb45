"""The results of a search, whether it is still running or has ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyd import client
from skyd._requests import function_env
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
    """How a search was set up. `climber` holds the name of its algorithm, and the constants that it was given."""

    problem: str
    metric: str
    higher_is_better: bool
    climber: dict[str, Any]
    models: tuple[str, ...]
    budget: Budget
    tags: tuple[str, ...]


@dataclass(frozen=True)
class _FinalReading:
    """All that is kept of a search that has ended, so that it is read only once."""

    status: Summary
    journal: Journal
    history: list[Rise]


class SearchOutcome:
    """What a search has found. Get one from `open_search`, `Climber.result`, `finish` or `close`.

    While the search runs, each attribute asks the daemon again. Once it has ended, the answers are kept. Only `steer`
    changes the search. In Jupyter, an outcome shows as a chart and a table.

    Attributes:
        ref: The search's name in `skyd` commands and in `open_search`.
    """

    def __init__(self, ref: str | None = None) -> None:
        self._client = client.shared()
        self._final: _FinalReading | None = None
        self.ref = self._read(ref).ref

    def __repr__(self) -> str:
        status = self.status
        lessons = f", given {wording.count(len(status.lessons), 'lesson')}" if status.lessons else ""
        return f"<SearchOutcome {self.ref}: {status.state}, best: {wording.best(status)}{lessons}>"

    def _repr_html_(self) -> str:
        from skyd.reporting import pages  # slow to import

        return pages.notebook(self.status, self.candidates, self.history)

    def _read(self, ref: str | None) -> Summary:
        summary = self._client.open_search(ref)
        if summary.state.settled:
            journal = Journal.read(self._client, summary, holdout=True)
            self._final = _FinalReading(summary, journal, self._client.history(summary.ref))
        return summary

    @property
    def status(self) -> Summary:
        """The daemon's summary of the search."""
        return self._final.status if self._final else self._read(self.ref)

    @property
    def journal(self) -> Journal:
        """The search's candidates by id and its events, holdout scores included."""
        status = self.status
        return self._final.journal if self._final else Journal.read(self._client, status, holdout=True)

    @property
    def history(self) -> list[Rise]:
        """A `(minutes, candidate_id, score)` for each time that the best score got better."""
        return list(self._final.history) if self._final else self._client.history(self.ref)

    @property
    def state(self) -> State:
        """One of `running`, `done`, `parked`, `stopped` and `failed`."""
        return self.status.state

    @property
    def error(self) -> str | None:
        """Why the search is parked, stopped or failed. It is None if the search is running or done."""
        status = self.status
        return None if status.state in (State.RUNNING, State.DONE) else status.reason

    @property
    def search_dir(self) -> Path:
        """The folder that holds the search's results."""
        return Path(self.status.folder)

    @property
    def run_dir(self) -> Path:
        """The folder of the run, which holds `search_dir`."""
        return self.search_dir.parent

    @property
    def best(self) -> Candidate | None:
        """The leader by validation score."""
        return self.status.best

    @property
    def selected(self) -> Candidate | None:
        """The candidate that ships: the best, unless the holdout split ranks another higher."""
        return self.status.selected

    @property
    def candidates(self) -> list[Candidate]:
        """Every candidate, oldest first."""
        return list(self.journal.candidates.values())

    @property
    def front(self) -> list[Candidate]:
        """With several `pareto_objectives`: the candidates that no other beats on all of them."""
        candidates = {candidate.candidate_id: candidate for candidate in self.candidates}
        return [candidates[point.candidate_id] for point in self.status.front if point.candidate_id in candidates]

    @property
    def spend(self) -> Spend:
        """The evaluations, tokens, dollars and seconds that the search has used."""
        return self.status.spend

    @property
    def solution(self) -> str | None:
        """The selected candidate's source."""
        selected = self.selected
        return self.source(selected.candidate_id) if selected else None

    @property
    def params(self) -> dict[str, Value]:
        """The parameter values of the selected candidate's best trial."""
        selected = self.selected
        return dict(selected.params) if selected else {}

    @property
    def lessons(self) -> list[Lesson]:
        """What this search was told of earlier ones, newest first. Each lesson has a `ref` and a `card`."""
        return list(self.status.lessons)

    @property
    def meta(self) -> Meta:
        """How the search was set up."""
        status = self.status
        problem, spec = status.problem, status.spec
        climber = {"search": spec.search, "policy": spec.policy, "options": spec.options, "parallel": spec.parallel}
        models = tuple(model.name for model in spec.models)
        return Meta(problem.name, problem.metric, problem.higher_is_better, climber, models, spec.budget, spec.tags)

    def source(self, candidate_id: str) -> str | None:
        """Return a candidate's source, or None if it has none, as a baseline that is only a score does not."""
        return self._client.source(self.ref, candidate_id, diff=False).source

    def steer(self, text: str | None = None, *, calls: Iterable[str] = ()) -> None:
        """Steer the search.

        `text` is added to every later prompt. For a search on a function, `calls` are added to its inputs, and its
        candidates are judged again.
        """
        calls = (calls,) if isinstance(calls, str) else tuple(calls)
        variables = function_env.values_again(self._client.definition(self.ref)) if calls else {}
        self._client.steer(self.ref, text=text, calls=calls, variables=variables)
        self._final = None

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas DataFrame with a row for each candidate, and a column for each metric.

        A metric whose name is taken by another column goes under `metric_<name>`. This needs `skyd[pandas]`.
        """
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame() needs pandas. Install it, or skyd[pandas].") from error
        status = self.status
        rows = {candidate.candidate_id: tables.row(candidate, status) for candidate in self.candidates}
        return pandas.DataFrame.from_dict(rows, orient="index").rename_axis("candidate_id")


def open_search(ref: str | None = None) -> SearchOutcome:
    """Return the results of a search, given its ref or run id, or else those of the most recently active search.

    Raises `LookupError` if there is no such search.
    """
    return SearchOutcome(ref)
