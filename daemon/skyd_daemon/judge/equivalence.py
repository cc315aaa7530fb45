"""The second stage: looks for an input on which the rewrite differs, and objects if the search had a blind spot."""

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.judge.changed_code import ChangedCode
from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.costly_inputs import CostlyInputs
from skyd_daemon.judge.corpus.made_up import ENOUGH_INPUTS
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, QUICK_SECONDS, distinct, requests_for, returning_inputs
from skyd_daemon.judge.evidence import Different, Evidence, Inconclusive, Objected
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.reproducer_api import FailingTest
from skyd_daemon.judge.sequences import Sequences
from skyd_daemon.judge.worker_api import Draw, DrawFailingSources, DrawMixedTypes, DrawTwins, Input, Origin
from skyd_daemon.runner.messages.calls import CallStatus
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.wire import LAZY_GIST, OTHER_ROWS, ROWS, TWICE, has_node

_NEW_INPUTS = 120
_LONGEST_VARIED = 2000
_MOST_FAILED_TESTS = 20
_LONGEST_TEST_FAILURE = 300


class EquivalenceCheck:
    """The checks on one rewrite's behaviour, cheapest first. Each raises `Objected` if it finds anything."""

    def __init__(
        self, comparer: Comparer, costly_inputs: CostlyInputs, candidate: CandidateCode, imported: ImportReport
    ) -> None:
        corpus = comparer.corpus
        self._comparer = comparer
        self._corpus = corpus
        self._costly_inputs = costly_inputs
        self._candidate = candidate
        self._imported = imported
        self._sources = (candidate.source, corpus.original.source)
        self._seed = f"{corpus.seed}/{candidate.fingerprint}"
        self._sequences = Sequences(comparer, self._seed)
        self._changed_code = ChangedCode(comparer, costly_inputs, imported.units, self._sources, self._seed)

    async def on_corpus(self) -> None:
        """Compare on the inputs that every rewrite gets."""
        for suite in self._corpus.suites:
            await self._comparer.check(suite)

    async def on_new_inputs(self) -> None:
        """Compare on inputs made for this rewrite: some that probe its constants, and some aimed at what it changes."""
        if reason := self._corpus.insufficient_reason or self._unread_project_variable():
            raise Objected(Inconclusive(str(reason)))
        self._note_narrow_inputs()

        oracle = self._comparer.oracle
        inputs = await oracle.worker.call(Draw(oracle.space, self._sources, _NEW_INPUTS, self._seed))
        await self._comparer.check_new(await oracle.suite(inputs, QUICK_SECONDS, misses=2))
        await self._where_it_returns(await oracle.worker.call(DrawMixedTypes(oracle.space, *self._sources, self._seed)))
        await self._on_failing_sources()

        if self._comparer.keeps_state:
            twins = [Input(recipe, Origin.VARIATION) for recipe in await oracle.worker.call(DrawTwins(oracle.space))]
            await self._comparer.check_new(await oracle.suite(twins, QUICK_SECONDS, misses=2))
            await self._on_changed_rows()

        await self._sequences.run()
        unreached_code = await self._changed_code.run()
        await self._sequences.run()
        unreached_code = unreached_code or self._sequences.why_unseen()
        self._comparer.evidence.rewrite_branches = self._changed_code.branches
        if reason := unreached_code or self._unread_environment_variable() or await self._dropped_denied_effect():
            raise Objected(Inconclusive(reason))

    async def on_large_inputs(self) -> None:
        await self._comparer.check(await self._costly_inputs.large(self._comparer.oracle))

    async def recount_branches(self) -> None:
        """Update the evidence, since timed and large inputs may have reached more of the rewrite's branches."""
        await self._changed_code.survey_again()
        self._comparer.evidence.rewrite_branches = self._changed_code.branches

    def _note_narrow_inputs(self) -> None:
        corpus, notes = self._corpus, self._comparer.evidence.notes
        is_few = len(returning_inputs(corpus.cases)) < ENOUGH_INPUTS
        if is_few and corpus.sites:
            notes.append("Its inputs are mostly its tests' objects, which skyd cannot vary.")
        elif is_few and not corpus.is_exhaustive:
            notes.append("The original is so slow that few inputs were compared.")
        elif all(has_node(case.input.recipe, "live") for case in corpus.cases):
            notes.append("Every input has objects of its tests, and skyd cannot vary what those hold.")

    async def _on_failing_sources(self) -> None:
        """A rewrite that reads all of an iterator before it yields would hang on an endless one."""
        oracle = self._comparer.oracle
        lazy = [case.input for case in self._corpus.cases if case.expected.gist == LAZY_GIST and case.input.is_plain]
        recipes = [given.recipe for given in lazy if len(given.recipe) < _LONGEST_VARIED]
        if recipes and not oracle.space.is_real_only:
            await self._where_it_returns(await oracle.worker.call(DrawFailingSources(recipes)))

    async def _where_it_returns(self, recipes: list[str]) -> None:
        """Compare on inputs that the function may not be meant for. One on which the original raises is dropped."""
        oracle = self._comparer.oracle
        cases = await oracle.answers([Input(recipe, Origin.VARIATION) for recipe in recipes], QUICK_SECONDS, misses=2)
        if returned := [case for case in cases if case.expected.status is CallStatus.RETURNED]:
            await self._comparer.check_new(await oracle.as_suite(returned))

    async def _on_changed_rows(self) -> None:
        """What a rewrite keeps between calls may have come from the database, and must not outlive a change to it."""
        real = [case for case in distinct(self._corpus.cases) if case.input.is_example and case.input.is_at_site]
        inputs = [case.input.under(ROWS, OTHER_ROWS).under(TWICE) for case in real if case.expected.queries]
        cases = await self._comparer.oracle.answers(inputs, PATIENT_SECONDS, misses=2)
        await self._comparer.check([case for case in cases if case.expected.status is CallStatus.RETURNED])

    def _unread_project_variable(self) -> str | None:
        """A rewrite that copies a variable on import, or does without it, agrees only until the project sets it."""
        setters = self._corpus.imported.variables
        unread = sorted(setters.keys() - set(self._imported.state.names))
        if unread:
            return f"It no longer reads {unread[0]}, which {setters[unread[0]]} changes. Read it in each call."
        return None

    def _unread_environment_variable(self) -> str | None:
        """A rewrite that caches a variable reads it in its first call only, so two reads are enough to clear it."""
        for name, reads in self._comparer.original_variable_reads.items():
            if self._comparer.rewrite_variable_reads[name] < min(reads, 2):
                return f"It no longer reads the environment variable {name} in each call, as the original does."
        return None

    async def _dropped_denied_effect(self) -> str | None:
        """An effect that the sandbox denies the original cannot be compared, so the rewrite must still attempt it."""
        oracle = self._comparer.oracle
        cases = oracle.traits.denied_cases
        observations = await self._comparer.pair.rewrite.observe(requests_for(cases))
        for case, seen in zip(cases, observations, strict=False):
            if seen.status is not CallStatus.DENIED:
                return (
                    f"On {await oracle.label(case.input)} the original tries to {case.expected.error}, which the "
                    "sandbox denies, and the rewrite does not. Leave that part as it is."
                )
        return None


async def check_project_tests(pair: VersionPair, corpus: Corpus, evidence: Evidence) -> None:
    """Object if the rewrite fails one of the project's tests. One that the original now fails too does not count."""
    passed = 0
    for required in corpus.tests:
        failures = await required.failures(pair.rewrite)
        flaky = await required.failures(pair.original) if failures else {}
        failures = {name: why for name, why in failures.items() if name not in flaky}
        if failures:
            name, why = next(iter(failures.items()))
            why = await required.explain(pair.rewrite, name) or why
            reason = f"It fails {name}, which the original passes: {' '.join(why.split())[:_LONGEST_TEST_FAILURE]}"
            finding = FailingTest(required.tests, name if name in required.names else "")
            raise Objected(Different(finding, reason=reason, failed_tests=tuple(failures)[:_MOST_FAILED_TESTS]))
        passed += len(required.names) - len(flaky)
    evidence.passed_tests = passed
