"""Runs a rewrite on a suite of cases, and objects at the first one on which it does not match the original.

Both the equivalence check and the benchmark use it, since the results of timed calls are compared too. What counts as
a match is decided in the worker, by `worker/compare.py`.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.judge.assumptions import to_offer
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, Case, Oracle, Suite, requests_for
from skyd_daemon.judge.evidence import Different, Evidence, Failed, Inconclusive, Objected, Objection
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.reproducer_api import DifferingCalls, FailingTest
from skyd_daemon.judge.routing import route_of
from skyd_daemon.judge.shrink import shrink
from skyd_daemon.judge.worker_api import Comparison, Input
from skyd_daemon.runner.messages.calls import CallStatus, Observation
from skyd_daemon.runner.wire import RETURNED_CODE, VERBOSE
from skyd_protocol.verdicts import Counterexample, InputOrigin, Queries

_LONGEST_TEST_FAILURE = 300

_Pairs = list[tuple[Case, Observation]]


class Unrepeatable(Objected):
    """The original gives another answer for an input once its test is run again."""

    def __init__(self, objection: Inconclusive, given: Input) -> None:
        super().__init__(objection)
        self.input = given


class Comparer:
    """One is made for each rewrite. Its oracle starts from the corpus, and so knows nothing of earlier rewrites."""

    def __init__(self, pair: VersionPair, corpus: Corpus, evidence: Evidence) -> None:
        self.pair = pair
        self.corpus = corpus
        self.evidence = evidence
        self.oracle = Oracle(pair.original, pair.worker, corpus.traits)
        self.keeps_state = False
        """Whether a call of the rewrite has left something behind for a later call, such as a cache."""
        self.keeps_results = False
        """Whether that may hold answers, unlike a constant which is made on first use."""
        self.has_setters = corpus.is_boundary and bool(corpus.imported.variables)
        """Whether other functions change what it reads. A larger change may have left those behind."""
        self.private_state: dict[Input, frozenset[str]] = {}
        """The inputs that leave state which is not compared, each with the names of the pieces that differ."""
        # For each environment variable, the most calls of one suite that read it.
        self.original_variable_reads: Counter[str] = Counter()
        self.rewrite_variable_reads: Counter[str] = Counter()
        self._catching_suite: Suite | None = None
        self._queries: dict[Input, tuple[int, int]] = {}

    def corpus_with_counterexamples(self) -> Corpus:
        """The corpus for later rewrites."""
        corpus = self.corpus.with_revealed(self.evidence.revealed)
        if self._catching_suite is None:
            return corpus
        return corpus.with_suite(self._catching_suite, self.oracle.traits, self.pair.original.file_access)

    async def check_new(self, suite: Suite) -> None:
        """Check a suite that is not in the corpus. If it catches what the corpus missed, it joins the corpus."""
        try:
            await self.check(suite)
        except Objected as objected:
            if isinstance(objected.objection, Different) and objected.objection.counterexample:
                self._catching_suite = suite
            raise

    async def check(self, suite: Suite) -> None:
        """Run the rewrite on a suite. Raises `Objected` unless it matches the original on every case."""
        observations = await self.pair.rewrite.observe(requests_for(suite))
        suite = await self._up_to_date(suite, observations)
        pairs = list(zip(suite, observations, strict=False))
        if not self.evidence.compared:
            _object_if_always_raising(pairs)
        for seen in observations:
            if seen.unseen:
                raise Objected(Inconclusive(f"It {seen.unseen}."))
        await self.compare(suite, observations)
        self._take_note(pairs)
        for seen in observations:
            if seen.opaque:
                reason = self.corpus.insufficient_reason or f"It {seen.opaque}, which skyd cannot compare."
                raise Objected(Inconclusive(str(reason)))
        await self._object_to_other_requests(pairs)
        await self._check_with_all_logging(pairs)

    async def compare(self, suite: Suite, observations: Sequence[Observation]) -> None:
        """Raises `Objected` unless what the rewrite did matches the suite.

        A wrong answer makes a better counterexample than a hang, so the answers are compared first.
        """
        pairs = list(zip(suite, observations, strict=False))
        answered_cases = [case for case, seen in pairs if seen.answered]
        answers = [seen for seen in observations if seen.answered]
        self.evidence.compared.update(dict.fromkeys(case.input for case in answered_cases))

        comparison = await self.oracle.compare(answered_cases, answers)
        if comparison.position is not None:
            raise Objected(await self._difference(answered_cases, answers, comparison))

        for case, seen in pairs:
            if not seen.answered:
                self.evidence.revealed.add(case.input.recipe)
                raise Objected(await self._no_answer(case, seen))

        if comparison.messages_differ:
            self.evidence.notes.append("It raises the same exceptions as the original, but with other messages.")

    async def _difference(self, suite: Suite, observations: list[Observation], comparison: Comparison) -> Different:
        """Shrink what a comparison has found, and say whether any real call shows it too."""
        shrunk = await shrink(self.oracle, self.pair.rewrite, suite, observations, comparison)
        recipe = shrunk.calls.recipes[-1]
        assert comparison.position is not None
        self.evidence.revealed |= {suite[comparison.position].input.recipe, recipe}

        real = self.corpus.real_inputs
        counterexample = replace(shrunk.counterexample, origin=self._origin_of(recipe))
        if counterexample.origin is InputOrigin.MADE_UP:
            positions = [position for position, case in enumerate(suite) if case.input.is_real]
            on_real = await self.oracle.compare([suite[at] for at in positions], [observations[at] for at in positions])
            if on_real.counterexample:
                counterexample = replace(counterexample, real_call=on_real.counterexample.call)
            else:
                assumption = await to_offer(self.oracle, real, recipe, suite, observations)
                counterexample = replace(counterexample, assumption=assumption)
        return Different(shrunk.calls, counterexample)

    def _origin_of(self, recipe: str) -> InputOrigin:
        is_real = any(given.recipe == recipe for given in self.corpus.real_inputs)
        return InputOrigin.REAL if is_real else InputOrigin.MADE_UP

    async def _no_answer(self, case: Case, seen: Observation) -> Objection:
        """The objection when the original has an answer for a call, and the rewrite has none."""
        recipe, call = case.input.recipe, await self.oracle.label(case.input)
        site = route_of(recipe, self.corpus.sites)
        if seen.status is CallStatus.DENIED and seen.is_attempt:
            did = Counterexample(call, "has no such side effect", f"tries to {seen.error}", self._origin_of(recipe))
            return Different(DifferingCalls([recipe], case.expected, seen), did)
        if seen.status is CallStatus.DENIED:
            return Inconclusive(f"On {call} the rewrite tries to {seen.error}.")
        if seen.status is CallStatus.NOT_REACHED and seen.error and site:
            reason = f"Its test fails before it gets to {call}: {seen.error[:_LONGEST_TEST_FAILURE]}"
            return Different(FailingTest(site.tests, site.test), reason=reason)
        if seen.status is CallStatus.NOT_REACHED:
            return Inconclusive(
                f"With the rewrite, the tests never get to {call}: they make fewer calls, or are cut short."
            )
        if seen.status is CallStatus.UNASSUMED:
            return Inconclusive(f"With the rewrite, {call} no longer meets the assumption `{seen.error}`.")
        if seen.status in (CallStatus.EXHAUSTED, CallStatus.UNBUILT):
            return Failed(f"On {call} the rewrite raised {seen.error}.")
        return Failed(f"On {call} the rewrite {seen.error}.")

    async def _up_to_date(self, suite: Suite, observations: Sequence[Observation]) -> Suite:
        """Before a rewrite is blamed, ask the original again if its answer hangs on a test or on a database's clock.

        The user may have edited the test since, and the database's time has moved on.
        """
        if not any(case.input.is_at_site or case.expected.queries for case in suite):
            return suite
        case = await self._first_mismatch(suite, observations)
        if case is None or not (case.input.is_at_site or case.expected.queries):
            return suite
        await self.pair.original.restart_tests()
        answers = await self.pair.original.observe(requests_for(suite))
        if await self._first_mismatch([case], answers[suite.index(case) :][:1]) is None:
            return suite
        current = [Case(old.input, answer) for old, answer in zip(suite, answers, strict=False)]
        is_whole = len(current) == len(suite) and all(answer.answered for answer in answers)
        if is_whole and await self._first_mismatch(current, observations) is None:
            return current
        call = await self.oracle.label(case.input)
        reason = f"On {call} the original no longer does what it did. If a test has been edited, start again."
        raise Unrepeatable(Inconclusive(reason), case.input)

    async def _first_mismatch(self, suite: Suite, observations: Sequence[Observation]) -> Case | None:
        pairs = list(zip(suite, observations, strict=False))
        answered = [(case, seen) for case, seen in pairs if seen.answered]
        comparison = await self.oracle.compare([case for case, _ in answered], [seen for _, seen in answered])
        if comparison.position is not None:
            return answered[comparison.position][0]
        return next((case for case, seen in pairs if seen.status is CallStatus.NOT_REACHED), None)

    async def _object_to_other_requests(self, pairs: _Pairs) -> None:
        for case, seen in pairs:
            if case.expected.requests != seen.requests:
                call = await self.oracle.label(case.input)
                reason = f"On {call} it sends a server other requests, and skyd cannot tell what they do there."
                raise Objected(Inconclusive(f"{reason} Leave the requests as they are."))

    def _take_note(self, pairs: _Pairs) -> None:
        """Record what the calls showed that is no difference in itself."""
        # It may fill a cache in a live object, such as a query's, where the original does not.
        disturbs = any(seen.disturbs and not case.expected.disturbs for case, seen in pairs)
        self.keeps_state |= disturbs or any(seen.keeps_state for _, seen in pairs)
        self.keeps_results |= disturbs or any(seen.keeps_results for _, seen in pairs)
        self.original_variable_reads |= Counter(name for case, _ in pairs for name in case.expected.settings)
        self.rewrite_variable_reads |= Counter(name for _, seen in pairs for name in seen.settings)

        # Only the first call may fill a cache, and the later ones use it.
        is_caching = any(seen.keeps_state and not case.expected.keeps_state for case, seen in pairs)
        for case, seen in pairs:
            expected = case.expected.private
            differing = frozenset(name for name, _ in expected.items() ^ seen.private.items())
            may_have_state = is_caching or self.has_setters or expected.keys() - {RETURNED_CODE}
            has_state = seen.status is CallStatus.RETURNED and may_have_state
            if case.input.is_plain and (differing or has_state):
                self.private_state.setdefault(case.input, differing)

        self._count_queries(pairs)
        for case, seen in pairs:
            known_sources = {_source_of(warning) for warning in case.expected.library_warnings}
            for warning in seen.library_warnings:
                if _source_of(warning) not in known_sources:
                    self.evidence.library_warnings.setdefault(_source_of(warning), warning)

        depths = [case.expected.depth for case, _ in pairs if case.expected.cut_short]
        if depths:
            self.evidence.notes.append(
                f"Some long or endless iterators were compared for their first {min(depths):,} items only."
            )

    def _count_queries(self, pairs: _Pairs) -> None:
        """Only real calls count, and each only the first time, since a library may have cached rows after that."""
        for case, seen in pairs:
            if case.input.is_real:
                self._queries.setdefault(case.input, (case.expected.queries, seen.queries))
        before, after = (sum(counts[side] for counts in self._queries.values()) for side in (0, 1))
        if before or after:
            self.evidence.queries = Queries(before, after, calls=len(self._queries))

    async def _check_with_all_logging(self, pairs: _Pairs) -> None:
        """Where either version met a log level that is off, check the same input again with every level on."""
        inputs = []
        for case, seen in pairs:
            if case.input.is_plain and (case.expected.muted or seen.muted):
                verbose = case.input.under(VERBOSE)
                if verbose not in self.evidence.compared:
                    inputs.append(verbose)
        if inputs:
            await self.check(await self.oracle.suite(inputs, PATIENT_SECONDS, misses=2))


def _source_of(warning: str) -> str:
    """A library's warning begins with its category or its logger."""
    return warning.partition(":")[0]


def _object_if_always_raising(pairs: _Pairs) -> None:
    """Such a rewrite is simply broken, and its error says more than a counterexample would."""
    where_original_returns = [seen for case, seen in pairs if case.expected.status is CallStatus.RETURNED]
    if len(where_original_returns) < 2:
        return
    if all(seen.status is CallStatus.RAISED and not seen.stray_reads for seen in where_original_returns):
        raise Objected(Failed(f"The rewrite raises on every input: {where_original_returns[0].error}"))
