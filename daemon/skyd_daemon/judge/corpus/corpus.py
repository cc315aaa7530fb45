"""What every trial of one function shares."""

import asyncio
from dataclasses import dataclass, field

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus.coverage import CoverageSearch
from skyd_daemon.judge.corpus.oracle import Case, Oracle, Suite
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.corpus.timing_inputs import TimingInputs
from skyd_daemon.judge.version import CallStatus, FunctionVersion, ImportReport
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_protocol.errors import BadProblem
from skyd_protocol.verdicts import Branches

# Past Python's recursion limit.
_STRAIN_SIZE = 1200
_STRAIN_SECONDS = 1  # a quadratic original must get through that size
_FACTORS = (3, 20)


@dataclass
class Corpus:
    """`source`, `explorer` and `loaded` are the original's. `finite` means that the suites hold every input there is.

    `revealed` holds the recipes that a prompt may have shown.
    """

    source: str
    candidate: FunctionVersion
    reference: Oracle
    workload: TimingInputs
    tests: ProjectTests
    stopwatch: asyncio.Lock
    suites: list[Suite]
    explorer: CoverageSearch
    loaded: ImportReport
    doubt: str | None
    finite: bool
    notes: tuple[str, ...]
    revealed: set[str] = field(default_factory=set)
    _strain: Suite | None = None

    @property
    def original(self) -> FunctionVersion:
        return self.reference.original

    @property
    def cases(self) -> list[Case]:
        return [case for suite in self.suites for case in suite]

    @property
    def branches(self) -> Branches:
        return self.explorer.branches(case.input for case in self.cases)

    async def strain(self) -> Suite:
        """Made for the first rewrite that gets so far, since the original may be slow on these."""
        if self._strain is None:
            recipes = await self.reference.worker.call(
                worker_api.DrawLarge(self.reference.domain, _STRAIN_SIZE, "strain")
            )
            inputs = [Input(each, Origin.STRAIN) for each in recipes if not self.workload.is_steep]
            cases = await self.reference.answers(inputs, _STRAIN_SECONDS, misses=2)
            for factor in _FACTORS:
                inputs = [Input(each, Origin.STRAIN) for each in await self.workload.beyond(factor)]
                cases += (larger := await self.reference.answers(inputs, _STRAIN_SECONDS, misses=1))
                if not larger or larger[0].expected.seconds > 2 * factor * self.workload.main.seconds:
                    break  # it grows faster than its input
            # A made-up structure that the original refuses shows nothing about real ones.
            self._strain = await self.reference.in_one_go(
                [case for case in cases if case.expected.status is CallStatus.RETURNED]
            )
        return self._strain

    async def join(self, other: "Corpus") -> None:
        """Take on its inputs too. An odd one must not thin out what is checked, nor become what is timed."""
        if other.doubt and any(case.expected.opaque for case in other.cases):
            raise BadProblem(other.doubt)
        self.suites += other.suites
        self.revealed |= other.revealed
        self.explorer.learn_from(other.explorer)
        self.original.learn_from(other.original)
        self.reference.learn_from(other.reference)
        if not (self.doubt or other.doubt):
            for each in (self, other):
                await each.workload.calibrate()
            if other.workload.says_more_than(self.workload):
                self.workload = other.workload.on(self.reference)
