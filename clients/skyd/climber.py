"""A search algorithm that carries the results of its latest search."""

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
    """A selector and an operator policy. It has one open search at a time, to which it forwards every call.

    With no policy, `Best` goes with `Greedy`, `Blend` has its own, and every other selector's pick is improved.
    """

    def __init__(
        self, selector_policy: BuiltIn | Selector | None = None, operator_policy: Greedy | OperatorPolicy | None = None
    ) -> None:
        is_built_in = type(selector_policy) in get_args(BuiltIn | None)
        if not is_built_in and (isinstance(selector_policy, type) or not isinstance(selector_policy, Selector)):
            raise InvalidParams(
                "selector_policy takes Best() or TopK() or another of skyd.selectors, or an object with select(state)."
            )
        is_own = operator_policy is not None and type(operator_policy) is not Greedy
        if is_own and (isinstance(operator_policy, type) or not isinstance(operator_policy, OperatorPolicy)):
            raise InvalidParams("operator_policy takes Greedy(), or an object with propose(state, selection).")
        if is_built_in and not isinstance(selector_policy, Best | None) and type(operator_policy) is Greedy:
            name = type(selector_policy).__name__
            raise InvalidParams(f"{name} does not go with Greedy. Leave operator_policy out, or give one of your own.")
        self.selector_policy = Best() if selector_policy is None else selector_policy
        self.operator_policy = operator_policy
        self._session: api.Search | None = None

    def __repr__(self) -> str:
        return f"Climber(selector_policy={self.selector_policy!r}, operator_policy={self.operator_policy!r})"

    def _repr_html_(self) -> str | None:
        """A stepped search's holdout scores stay hidden, so only a result is drawn."""
        return self.result._repr_html_() if self._session and not self._session.is_open else None

    def search(self, problem: Problem | str | os.PathLike[str], **options: Unpack[api.Options]) -> Self:
        """Run a whole search, whose results then read off this climber. With `detach=True`, return at once."""
        api.hand_over(self._begin(problem, options, stepped=False), options)
        return self

    def start(self, problem: Problem | str | os.PathLike[str], **options: Unpack[api.Options]) -> api.Search:
        """Open a search, and leave its loop to the caller."""
        return self._begin(problem, options, stepped=True)

    def _begin(self, problem: Problem | str | os.PathLike[str], options: api.Options, stepped: bool) -> api.Search:
        if self._session and self._session.is_open:
            raise Refused(f"This climber still has {self._session.ref} open. close() it, or use another Climber.")
        self._session = api.begin(problem, self, options, stepped)
        return self._session

    @property
    def session(self) -> api.Search:
        if self._session is None:
            raise Refused("This climber has no search yet. Call search() or start() first.")
        return self._session

    def select(self) -> Selection | None:
        return self.session.select()

    def propose(self) -> Action | None:
        return self.session.propose()

    def run(self, action: Action) -> Outcome:
        return self.session.run(action)

    def step(self) -> Outcome | None:
        return self.session.step()

    def steer(self, text: str) -> None:
        self.session.steer(text)

    def finish(self) -> SearchOutcome:
        return self.session.finish()

    def close(self) -> SearchOutcome:
        return self.session.close()

    def to_frame(self) -> "pandas.DataFrame":
        return self.result.to_frame()

    @property
    def state(self) -> SearchState:
        return self.session.state

    @property
    def candidates(self) -> list[Candidate]:
        return self.session.candidates

    @property
    def best(self) -> Candidate | None:
        return self.session.best

    @property
    def result(self) -> SearchOutcome:
        return self.session.result

    @property
    def selected(self) -> Candidate | None:
        return self.result.selected

    @property
    def history(self) -> list[Rise]:
        return self.result.history

    @property
    def spend(self) -> Spend:
        return self.result.spend

    @property
    def solution(self) -> str | None:
        return self.result.solution

    @property
    def params(self) -> dict[str, Value]:
        return self.result.params
