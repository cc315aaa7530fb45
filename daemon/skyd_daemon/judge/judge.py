"""Takes each rewrite of one function through the stages, in order."""

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.judge.benchmark import Benchmark
from skyd_daemon.judge.comparer import Comparer
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.costly_inputs import CostlyInputs
from skyd_daemon.judge.decide import AcceptanceRule, decide
from skyd_daemon.judge.equivalence import EquivalenceCheck, check_project_tests
from skyd_daemon.judge.evidence import Different, Evidence, Objected
from skyd_daemon.judge.import_check import check_import
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.reproducer import proved
from skyd_daemon.judge.stretching import stretched_groups
from skyd_protocol.verdicts import Judgement, Verdict


class Judge:
    """Judges one rewrite at a time, since the pair has one runner for rewrites.

    All that it carries from one rewrite to the next is the corpus, which gains the counterexamples that are found.
    """

    def __init__(self, pair: VersionPair, corpus: Corpus) -> None:
        self.pair = pair
        self.corpus = corpus
        self.costly_inputs = CostlyInputs(pair, corpus)
        self._rule = AcceptanceRule()

    def add_inputs(self, other: Corpus) -> None:
        """Judge on the inputs of another corpus for the same original too."""
        self.corpus = self.corpus.joined(other)
        self.costly_inputs = CostlyInputs(self.pair, self.corpus)

    async def judge(self, candidate: CandidateCode, thorough: bool = False) -> Judgement:
        """Judge a rewrite.

        Large inputs and the project's tests are slow, so a search keeps them for a rewrite that looks faster. With
        `thorough`, as in `skyd check`, every rewrite meets them.
        """
        return decide(await self.examine(candidate, thorough), self._rule)

    async def check_behaviour(self, candidate: CandidateCode) -> Judgement:
        """Judge a rewrite thoroughly, but do not time it. If it is right, the verdict is `same`."""
        return decide(await self.examine(candidate, thorough=True, is_timed=False), self._rule)

    async def examine(
        self, candidate: CandidateCode, thorough: bool, may_stretch: bool = False, is_timed: bool = True
    ) -> Evidence:
        """With `may_stretch`, a rewrite that shows no loss and little gain is tried on stretched texts too."""
        corpus = self.corpus
        evidence = Evidence(
            original_source=corpus.original.source,
            rewrite_source=candidate.source,
            original_branches=corpus.branches,
            tolerance=corpus.traits.space.tolerance,
            corpus_notes=corpus.notes,
            assumptions=corpus.traits.space.assumptions,
            notes=list(candidate.notes),
            revealed=set(corpus.revealed),
        )
        self.pair.original.reset_file_access(corpus.file_access)
        comparer = Comparer(self.pair, corpus, evidence)
        try:
            equivalence = await self._compare(candidate, comparer, thorough)
            if is_timed:
                await self._time(candidate, comparer, equivalence, thorough, may_stretch)
        except Objected as objected:
            evidence.objection = objected.objection
        if isinstance(evidence.objection, Different):
            evidence.objection = await proved(evidence.objection, self.pair, corpus, candidate)
        self.corpus = comparer.corpus_with_counterexamples()
        return evidence

    async def _compare(self, candidate: CandidateCode, comparer: Comparer, thorough: bool) -> EquivalenceCheck:
        """Any step here, or in `_time`, may raise `Objected`."""
        pair, corpus, evidence = self.pair, self.corpus, comparer.evidence
        imported = await check_import(pair, corpus, candidate, evidence)

        equivalence = EquivalenceCheck(comparer, self.costly_inputs, candidate, imported)
        await equivalence.on_corpus()
        if thorough:
            await check_project_tests(pair, corpus, evidence)
        await equivalence.on_new_inputs()
        if thorough:
            await equivalence.on_large_inputs()
        return equivalence

    async def _time(
        self,
        candidate: CandidateCode,
        comparer: Comparer,
        equivalence: EquivalenceCheck,
        thorough: bool,
        may_stretch: bool,
    ) -> None:
        pair, corpus, evidence = self.pair, self.corpus, comparer.evidence
        benchmark = Benchmark(comparer, await self.costly_inputs.timing(), self._rule)
        evidence.measurement = await benchmark.measure()
        if may_stretch and self._rule.may_gain_more(evidence.measurement.timing, evidence.measurement.working_calls):
            groups = await stretched_groups(comparer, candidate.source)
            evidence.measurement = await benchmark.gain_on_any(groups) or evidence.measurement
        if self._rule.verdict(evidence.measurement.timing) is not Verdict.FASTER:
            return

        if not thorough:
            await equivalence.on_large_inputs()
        await benchmark.check_clock()
        if not evidence.measurement.is_stretched:
            evidence.scaling, evidence.break_even = await benchmark.by_size()
        evidence.memory = await benchmark.memory()
        if not thorough:
            await check_project_tests(pair, corpus, evidence)
        await equivalence.recount_branches()
