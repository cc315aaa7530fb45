"""The `Climber`, which runs searches with an algorithm of your choice."""

import os
from typing import TYPE_CHECKING, Self, Unpack, get_args

from skyd import api
from skyd.outcome import SearchOutcome
from skyd.policies import Greedy, OperatorPolicy
from skyd.problem import Problem
from skyd.selectors import Best, BuiltIn, Selector
from skyd.views import SearchState
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Action, Candidate, Outcome, Rise, Selection, Spend, Value

if TYPE_CHECKING:
    import pandas


class Climber:
    """A search algorithm, made of a selector and an operator policy, with the results of its latest search.

    The selector picks the candidate to start from, and the policy decides what to do with it. `search` runs a whole
    search. `start` opens one for you to `step` through. A climber has one open search at a time.

        climber = Climber().search("curve-fit", budget=Budget(evaluations=12))
        print(climber.best.val_score, climber.solution)

    Args:
        selector_policy: One of `skyd.selectors`, or your own object with `select(state)`. The default is `Best()`.
        operator_policy: `Greedy()`, which goes only with `Best` or a selector of your own, or your own object with
            `propose(state, selection)`. By default `Best` goes with `Greedy`, `Blend` has its own policy, and whatever
            any other selector picks is improved.
    """

    def __init__(
        self, selector_policy: BuiltIn | Selector | None = None, operator_policy: Greedy | OperatorPolicy | None = None
    ) -> None:
        _check_parts(selector_policy, operator_policy)
        self.selector_policy = Best() if selector_policy is None else selector_policy
        self.operator_policy = operator_policy
        self._session: api.Search | None = None

    def __repr__(self) -> str:
        return f"Climber(selector_policy={self.selector_policy!r}, operator_policy={self.operator_policy!r})"

    def _repr_html_(self) -> str | None:
        """Draw the result in a notebook. An open search is not drawn, since its holdout scores must stay hidden."""
        if self._session is None or self._session.is_open:
            return None
        return self.result._repr_html_()

    def search(self, problem: Problem | str | os.PathLike[str], **options: Unpack[api.Options]) -> Self:
        """Run a whole search, and return this climber, whose attributes then give the results.

        `problem` is a `Problem`, or its name or path. `skyd.api.Options` describes the options. With `detach=True` the
        call returns at once, and the search outlives the script.
        """
        api.hand_over(self._begin(problem, options, stepped=False), options)
        return self

    def start(self, problem: Problem | str | os.PathLike[str], **options: Unpack[api.Options]) -> api.Search:
        """Open a search, and score its baseline and seed. It takes the same arguments as `search`.

        Nothing more runs until you call `step`, `run` or `finish`.
        """
        return self._begin(problem, options, stepped=True)

    def _begin(self, problem: Problem | str | os.PathLike[str], options: api.Options, stepped: bool) -> api.Search:
        if self._session and self._session.is_open:
            raise Refused(f"This climber still has {self._session.ref} open. close() it, or use another Climber.")
        self._session = api.begin(problem, self, options, stepped)
        return self._session

    @property
    def session(self) -> api.Search:
        """The latest search, open or not."""
        if self._session is None:
            raise Refused("This climber has no search yet. Call search() or start() first.")
        return self._session

    def select(self) -> Selection | None:
        """Return where the selector would start the next attempt, or None for from scratch. Nothing is run."""
        return self.session.select()

    def propose(self) -> Action | None:
        """Return what the policy would do next, without running it. None means that it waits, or the search is over."""
        return self.session.propose()

    def run(self, action: Action) -> Outcome:
        """Run one action to its end. An action that cannot be run gives a `rejected` outcome with the reason."""
        return self.session.run(action)

    def step(self) -> Outcome | None:
        """Run the action that the policy proposes, and return its outcome. Return None if it proposes none."""
        return self.session.step()

    def steer(self, text: str) -> None:
        """Add an instruction, such as "no numpy", to every later prompt."""
        self.session.steer(text)

    def finish(self) -> SearchOutcome:
        """Let the daemon run the rest of the open search, wait for it to end, and return the result."""
        return self.session.finish()

    def close(self) -> SearchOutcome:
        """End the open search where it is, and return the result. `skyd resume` can continue it."""
        return self.session.close()

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas DataFrame with a row for each candidate."""
        return self.result.to_frame()

    @property
    def state(self) -> SearchState:
        """The search as a policy sees it at this moment."""
        return self.session.state

    @property
    def candidates(self) -> list[Candidate]:
        """Every candidate, oldest first. Holdout scores are hidden until `close` or `finish`."""
        return self.session.candidates

    @property
    def best(self) -> Candidate | None:
        """The leader by validation score. Its holdout score is hidden until `close` or `finish`."""
        return self.session.best

    @property
    def result(self) -> SearchOutcome:
        """All that the latest search has found, holdout scores included."""
        return self.session.result

    @property
    def selected(self) -> Candidate | None:
        """The candidate that ships: the best, unless the holdout split ranks another higher."""
        return self.result.selected

    @property
    def history(self) -> list[Rise]:
        """A `(minutes, candidate_id, score)` for each time that the best score got better."""
        return self.result.history

    @property
    def spend(self) -> Spend:
        """The evaluations, tokens, dollars and seconds that the search has used."""
        return self.result.spend

    @property
    def solution(self) -> str | None:
        """The selected candidate's source."""
        return self.result.solution

    @property
    def params(self) -> dict[str, Value]:
        """The parameter values of the selected candidate's best trial."""
        return self.result.params


def _check_parts(selector: object, policy: object) -> None:
    is_built_in_selector = type(selector) in get_args(BuiltIn | None)
    if not is_built_in_selector and not _implements(selector, Selector):
        raise InvalidParams(
            "selector_policy takes Best() or TopK() or another of skyd.selectors, or an object with select(state)."
        )
    is_greedy = type(policy) is Greedy
    if policy is not None and not is_greedy and not _implements(policy, OperatorPolicy):
        raise InvalidParams("operator_policy takes Greedy(), or an object with propose(state, selection).")
    if is_greedy and is_built_in_selector and not isinstance(selector, Best | None):
        name = type(selector).__name__
        raise InvalidParams(f"{name} does not go with Greedy. Leave operator_policy out, or give one of your own.")


def _implements(part: object, protocol: type) -> bool:
    """A class has the protocol's methods too, so one that was given in place of its instance must be ruled out."""
    return isinstance(part, protocol) and not isinstance(part, type)
