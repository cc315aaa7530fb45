"""A search that this script has started, for as long as the script has a hand in it."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from skyd import client
from skyd._requests import callables, program
from skyd._text import progress as _progress
from skyd._warning import warn
from skyd.outcome import SearchOutcome
from skyd.policies import OperatorPolicy
from skyd.selectors import Selector
from skyd.views import SearchState, blind
from skyd_protocol import events, methods
from skyd_protocol.errors import Interrupted, InvalidParams, SkydError, Uncontained, Unloadable
from skyd_protocol.records import Action, Candidate, Outcome, OutcomeKind, Selection, Summary, Ticket
from skyd_protocol.specs import CallableSpec, ScorerSpec

T = TypeVar("T")


class Search:
    """An open search, to step or to finish. Get one from `skyd.api.start`.

    `harness` is its `Client`, and `loop` the name of its algorithm. Unless it is detached, it stops when a call is
    interrupted or the script ends.
    """

    def __init__(
        self,
        plan: program.PreparedSearch,
        policy: OperatorPolicy | None = None,
        progress: bool = True,
        selector: Selector | None = None,
    ) -> None:
        self.ref = ""
        self.harness = client.Client()
        self.loop = plan.request.search
        self._plan = plan
        self._policy = policy
        self._selector = selector
        self._progress = progress
        self._reader = client.reader()
        self._fault: Exception | None = None
        self._outcome: SearchOutcome | None = None

    def __repr__(self) -> str:
        return f"<Search {self.ref}>"

    def __enter__(self) -> "Search":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def closed_reason(self) -> str | None:
        """Why nothing more will run, whoever ended it."""
        summary = self._outcome.status if self._outcome else self._reader.open_search(self.ref)
        return summary.reason if summary.state.settled else None

    @property
    def is_open(self) -> bool:
        return self.closed_reason is None

    @property
    def result(self) -> SearchOutcome:
        return self._outcome or SearchOutcome(self.ref)

    @property
    def state(self) -> SearchState:
        return SearchState.read(self._reader, self.ref)

    @property
    def candidates(self) -> list[Candidate]:
        """Without holdout scores, until `close` or `finish`."""
        return self._outcome.candidates if self._outcome else self._reader.all_candidates(self.ref)

    @property
    def best(self) -> Candidate | None:
        return self._outcome.best if self._outcome else blind(self._reader.open_search(self.ref).best)

    def source(self, candidate_id: str) -> str | None:
        return self._reader.source(self.ref, candidate_id, diff=False).source

    def select(self) -> Selection | None:
        """Where the selector would start the next attempt; None means from scratch."""
        with self._in_hand():
            return self.harness.select(self.ref)

    def propose(self) -> Action | None:
        """What the policy would do next, which nothing runs yet. None if it waits, or the search is closed."""
        with self._in_hand():
            return self.harness.propose(self.ref)

    def run(self, action: Action) -> Outcome:
        """Run one action to its end. One that cannot be run gives a `rejected` outcome."""
        if not isinstance(action, Action):
            raise InvalidParams(f"run() takes an Action, not {action!r}. propose() gives None when there is none.")
        with self._in_hand():
            try:
                return self.harness.run(self.ref, action=action)
            except InvalidParams as error:
                reason = f"an action takes ids such as 'c001', and inspiration_ids a tuple of them. {error}"
                return Outcome(OutcomeKind.REJECTED, Ticket(None, action, rejected=reason), reason=reason)

    def step(self) -> Outcome | None:
        with self._in_hand():
            return self.harness.step(self.ref)

    def steer(self, text: str) -> None:
        """Every later prompt carries this, and every viewer sees it."""
        self._reader.steer(self.ref, text=text)

    def finish(self) -> SearchOutcome:
        """Hand the rest to the daemon's loop, and wait for it."""
        if not self._outcome:
            with self._in_hand():
                _progress.follow(self.harness, self.harness.finish(self.ref, wait=False), self._progress)
                while self._has_revived():
                    _progress.follow(self.harness, self.harness.finish(self.ref, wait=False), self._progress)
        return self._let_go()

    def detach(self) -> SearchOutcome:
        """Hand the rest to the daemon's loop without waiting. The outcome is a live reading."""
        self.harness.finish(self.ref, wait=False)
        if not self._plan.request.tied:
            self._hang_up()
        return self.result

    def close(self) -> SearchOutcome:
        """Settle it where it is: `done` if the budget is spent, and otherwise `stopped`, which can be resumed."""
        if not self._outcome:
            with self._in_hand():
                self.harness.close_search(self.ref)
        return self._let_go()

    def begin(self) -> "Search":
        """Have the daemon open it, and score its baseline and seed."""
        self.harness.answer(methods.EVALUATE, self._evaluate)
        self.harness.answer(methods.PICK, self._pick)
        self.harness.answer(methods.CHOOSE, self._choose)
        try:
            summary = self._start(self._plan.request)
        except BaseException:
            self.harness.close()
            raise
        self.ref = summary.ref
        with self._in_hand(), contextlib.closing(self.harness.events(self.ref)) as history:
            opening = list(itertools.islice(history, summary.seq))
        for event in opening:
            if isinstance(event, events.Notice):
                warn(event.text)
            elif isinstance(event, events.CandidateScored) and event.evaluation.error:
                warn(f"The starting point, {event.candidate_id}, has no score. {event.evaluation.error}")
        return self

    def abandon(self) -> None:
        """Stop it at once, from any thread, even while it is still starting."""
        with contextlib.suppress(SkydError):
            if self.ref and not self._outcome:
                self._reader.stop(self.ref)
        self._hang_up()

    def _has_revived(self) -> bool:
        """If the daemon has died under the search, bring the next one the keys and functions that this script holds."""
        request = self._plan.request
        if self.harness.open_search(self.ref).cause != Interrupted.code:
            return False
        self.harness.resume(self.ref, environment=request.environment, variables=request.variables, tied=request.tied)
        return True

    def _start(self, request: methods.StartParams) -> Summary:
        problem = request.problem
        function = problem if isinstance(problem, CallableSpec | ScorerSpec) else None
        if not request.tied and (request.clients_part or (function and not function.pickle)):
            raise InvalidParams("This search calls a function in this process, so it cannot be detached.")
        try:
            return self.harness.call(methods.START, request)
        except Uncontained as error:
            raise Uncontained(str(error).replace("--sandbox off", 'sandbox="off"')) from None
        except Unloadable as error:
            if not (function and function.pickle and request.tied):
                raise
            program.warn_of_callback(function.name, f"does not survive pickling ({str(error).partition(': ')[2]})")
            return self._start(replace(request, problem=replace(function, pickle=None)))

    def _evaluate(self, asked: methods.EvaluateParams) -> methods.Returned:
        assert self._plan.function
        if isinstance(self._plan.request.problem, ScorerSpec):
            return callables.called(self._plan.function, Path(asked.argument))
        return callables.called(self._plan.function, asked.argument)

    def _pick(self, asked: methods.RefParams) -> Selection | None:
        assert self._selector is not None
        return self._decided(self._selector.select, Selection, "A selector gives a Selection")

    def _choose(self, asked: methods.ChooseParams) -> Action | None:
        policy = self._policy
        assert policy
        return self._decided(
            lambda state: policy.propose(state, asked.selection), Action, "A policy proposes an Action"
        )

    def _decided(self, decide: Callable[[SearchState], T | None], kind: type[T], rule: str) -> T | None:
        """A part that raises parks the search, and the call that was waiting raises the same."""
        try:
            decision = decide(self.state)
            if decision is not None and not isinstance(decision, kind):
                raise TypeError(f"{rule} or None, not {decision!r}.")
        except Exception as error:
            self._fault = error
            raise
        return decision

    @contextlib.contextmanager
    def _in_hand(self) -> Iterator[None]:
        try:
            with self.harness.attending():
                yield
        except SkydError:
            raise
        except BaseException:
            if self._plan.request.tied:
                self.abandon()
            raise
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def _let_go(self) -> SearchOutcome:
        self._outcome = self._outcome or SearchOutcome(self.ref)
        self._hang_up()
        return self._outcome

    def _hang_up(self) -> None:
        """A client connects only when it is used, so the new one costs nothing."""
        own, self.harness = self.harness, client.Client() if self.ref else self.harness
        own.close()
