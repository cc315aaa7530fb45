"""A script's handle on a search that it has started."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from skyd import client
from skyd._requests import callables, program
from skyd._text.fixes import worded_for_scripts
from skyd._text.progress import follow
from skyd._warning import warn
from skyd.outcome import SearchOutcome
from skyd.policies import OperatorPolicy
from skyd.selectors import Selector
from skyd.views import SearchState, blind
from skyd_protocol import events, methods
from skyd_protocol.errors import Interrupted, InvalidParams, SkydError, Unloadable
from skyd_protocol.records import Action, Candidate, Outcome, OutcomeKind, Selection, Summary, Ticket
from skyd_protocol.specs import CallableSpec, ScorerSpec

T = TypeVar("T")


class Search:
    """An open search, which you can step one action at a time or hand to the daemon to finish.

    Get one from `skyd.api.start` or `Climber.start`. A `with` block closes it at the end. Unless it was started with
    `detach=True`, the search stops when a call is interrupted or the script ends.

    Attributes:
        ref: The search's name in `skyd` commands and in `open_search`.
        harness: The `Client` that drives it.
        loop: The name of its algorithm.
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
        self._request = plan.request
        self._scoring_function = plan.scoring_function
        self._policy = policy
        self._selector = selector
        self._shows_progress = progress
        # `harness` runs actions and answers the daemon's callbacks, and the search is tied to its connection. All else
        # goes through the shared client, which still works once `harness` has hung up.
        self._shared_client = client.shared()
        self._callback_error: Exception | None = None
        self._outcome: SearchOutcome | None = None

    def __repr__(self) -> str:
        return f"<Search {self.ref}>"

    def __enter__(self) -> "Search":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def closed_reason(self) -> str | None:
        """Why the search has ended, whoever ended it. It is None while the search is open."""
        summary = self._outcome.status if self._outcome else self._shared_client.open_search(self.ref)
        return summary.reason if summary.state.settled else None

    @property
    def is_open(self) -> bool:
        """Whether the search can still run actions."""
        return self.closed_reason is None

    @property
    def result(self) -> SearchOutcome:
        """What the search has found so far, holdout scores included."""
        return self._outcome or SearchOutcome(self.ref)

    @property
    def state(self) -> SearchState:
        """The search as a policy sees it at this moment."""
        return SearchState.read(self._shared_client, self.ref)

    @property
    def candidates(self) -> list[Candidate]:
        """Every candidate, oldest first. Holdout scores are hidden until `close` or `finish`."""
        return self._outcome.candidates if self._outcome else self._shared_client.all_candidates(self.ref)

    @property
    def best(self) -> Candidate | None:
        """The leader by validation score. Its holdout score is hidden until `close` or `finish`."""
        return self._outcome.best if self._outcome else blind(self._shared_client.open_search(self.ref).best)

    def source(self, candidate_id: str) -> str | None:
        """Return a candidate's source, or None if it has none, as a baseline that is only a score does not."""
        return self._shared_client.source(self.ref, candidate_id, diff=False).source

    def select(self) -> Selection | None:
        """Return where the selector would start the next attempt, or None for from scratch. Nothing is run."""
        with self._driving():
            return self.harness.select(self.ref)

    def propose(self) -> Action | None:
        """Return what the policy would do next, without running it. None means that it waits, or the search is over."""
        with self._driving():
            return self.harness.propose(self.ref)

    def run(self, action: Action) -> Outcome:
        """Run one action to its end. An action that cannot be run gives a `rejected` outcome with the reason."""
        if not isinstance(action, Action):
            raise InvalidParams(f"run() takes an Action, not {action!r}. propose() gives None when there is none.")
        with self._driving():
            try:
                return self.harness.run(self.ref, action=action)
            except InvalidParams as error:
                reason = f"an action takes ids such as 'c001', and inspiration_ids a tuple of them. {error}"
                return Outcome(OutcomeKind.REJECTED, Ticket(None, action, rejected=reason), reason=reason)

    def step(self) -> Outcome | None:
        """Run the action that the policy proposes, and return its outcome. Return None if it proposes none."""
        with self._driving():
            return self.harness.step(self.ref)

    def steer(self, text: str) -> None:
        """Add an instruction, such as "no numpy", to every later prompt. Every viewer sees it too."""
        self._shared_client.steer(self.ref, text=text)

    def finish(self) -> SearchOutcome:
        """Let the daemon run the rest of the search, wait for it to end, and return the result."""
        if not self._outcome:
            with self._driving():
                self._run_until_settled()
                while self._resume_if_interrupted():
                    self._run_until_settled()
        return self._conclude()

    def detach(self) -> SearchOutcome:
        """Let the daemon run the rest of the search, without waiting. The result keeps up with the search."""
        self.harness.finish(self.ref, wait=False)
        if not self._request.tied:
            self._disconnect()
        return self.result

    def close(self) -> SearchOutcome:
        """End the search where it is, and return the result.

        It is then `done` if its budget is spent, and otherwise `stopped`. `skyd resume` can continue it.
        """
        if not self._outcome:
            with self._driving():
                self.harness.close_search(self.ref)
        return self._conclude()

    def begin(self) -> "Search":
        """Open the search in the daemon, which scores its baseline and seed. `start` has done this for you."""
        self.harness.answer(methods.EVALUATE, self._answer_evaluate)
        self.harness.answer(methods.PICK, self._answer_pick)
        self.harness.answer(methods.CHOOSE, self._answer_choose)
        try:
            with worded_for_scripts():
                summary = self._start(self._request)
        except BaseException:
            self.harness.close()
            raise
        self.ref = summary.ref
        self._warn_of_opening_problems(summary)
        return self

    def abandon(self) -> None:
        """Stop the search at once. This works from any thread, even while the search is still starting."""
        with contextlib.suppress(SkydError):
            if self.ref and not self._outcome:
                self._shared_client.stop(self.ref)
        self._disconnect()

    def _start(self, request: methods.StartParams) -> Summary:
        """Send the request. If the runner cannot load the scoring function's pickle, offer a callback instead."""
        function = request.problem if isinstance(request.problem, CallableSpec | ScorerSpec) else None
        needs_this_process = request.clients_part or (function and not function.pickle)
        if needs_this_process and not request.tied:
            raise InvalidParams("This search calls a function in this process, so it cannot be detached.")
        try:
            return self.harness.call(methods.START, request)
        except Unloadable as error:
            if not (function and function.pickle and request.tied):
                raise
            callables.warn_of_callback(function.name, f"does not survive pickling ({error})")
            return self._start(replace(request, problem=replace(function, pickle=None)))

    def _warn_of_opening_problems(self, summary: Summary) -> None:
        with self._driving(), contextlib.closing(self.harness.events(self.ref)) as history:
            opening_events = list(itertools.islice(history, summary.seq))
        for event in opening_events:
            if isinstance(event, events.Notice):
                warn(event.text)
            elif isinstance(event, events.CandidateScored) and event.evaluation.error:
                warn(f"The starting point, {event.candidate_id}, has no score. {event.evaluation.error}")

    def _run_until_settled(self) -> None:
        summary = self.harness.finish(self.ref, wait=False)
        follow(self.harness, summary, self._shows_progress)

    def _resume_if_interrupted(self) -> bool:
        """Resume a search whose daemon has died, since only this script has its keys and functions for the next one."""
        if self.harness.open_search(self.ref).cause != Interrupted.code:
            return False
        request = self._request
        self.harness.resume(self.ref, environment=request.environment, variables=request.variables, tied=request.tied)
        return True

    def _answer_evaluate(self, params: methods.EvaluateParams) -> methods.Returned:
        assert self._scoring_function
        scores_a_folder = isinstance(self._request.problem, ScorerSpec)
        return callables.call(self._scoring_function, Path(params.argument) if scores_a_folder else params.argument)

    def _answer_pick(self, params: methods.RefParams) -> Selection | None:
        assert self._selector is not None
        return self._ask_user_code(self._selector.select, Selection, "A selector gives a Selection")

    def _answer_choose(self, params: methods.ChooseParams) -> Action | None:
        def propose(state: SearchState) -> Action | None:
            assert self._policy
            return self._policy.propose(state, params.selection)

        return self._ask_user_code(propose, Action, "A policy proposes an Action")

    def _ask_user_code(self, decide: Callable[[SearchState], T | None], expected_type: type[T], rule: str) -> T | None:
        """Call the user's selector or policy. If it raises, the search parks, and `_driving` raises the same error."""
        try:
            decision = decide(self.state)
            if decision is not None and not isinstance(decision, expected_type):
                raise TypeError(f"{rule} or None, not {decision!r}.")
        except Exception as error:
            self._callback_error = error
            raise
        return decision

    @contextlib.contextmanager
    def _driving(self) -> Iterator[None]:
        """Wrap calls during which the daemon may call back.

        The callbacks run on this thread, and an error from the user's selector or policy is raised at the end. An
        interrupt stops the search, unless it is detached.
        """
        try:
            with self.harness.attending():
                yield
        except SkydError:
            raise
        except BaseException:
            if self._request.tied:
                self.abandon()
            raise
        error, self._callback_error = self._callback_error, None
        if error:
            raise error

    def _conclude(self) -> SearchOutcome:
        if not self._outcome:
            self._outcome = SearchOutcome(self.ref)
        self._disconnect()
        return self._outcome

    def _disconnect(self) -> None:
        """Close the connection, and leave a new client for any later call. That connects only if it is used.

        A search that is still starting keeps the closed client, so that its start fails.
        """
        old_client = self.harness
        if self.ref:
            self.harness = client.Client()
        old_client.close()
