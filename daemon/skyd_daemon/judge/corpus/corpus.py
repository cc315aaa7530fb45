"""The corpus: everything that is known about the original function, as plain data."""

from collections.abc import Set

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode, FunctionRef
from skyd_daemon.judge.corpus.coverage import Coverage
from skyd_daemon.judge.corpus.oracle import Case, Suite, Traits
from skyd_daemon.judge.corpus.project_tests import RequiredTests
from skyd_daemon.judge.corpus.timing_inputs import TimingSource
from skyd_daemon.judge.reproducer_api import ScriptSetting
from skyd_daemon.judge.sites import Site
from skyd_daemon.judge.version import FileAccess
from skyd_daemon.judge.worker_api import Input
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Explanation
from skyd_protocol.verdicts import Branches


class Corpus(Struct, frozen=True, kw_only=True):
    """Judging never changes a corpus, and it holds no process or other live object. To learn is to make a new one."""

    original: CandidateCode
    target: FunctionRef
    package: str
    """The top-level package of the function's module."""
    seed: str

    preparation: Preparation
    imported: ImportReport
    """What importing the original showed."""
    import_samples: tuple[str, ...]
    """Recipes to build once on import, so that the modules which inputs need are not imported again in each job."""
    file_access: FileAccess
    traits: Traits

    suites: tuple[Suite, ...]
    """The inputs that every rewrite is compared on, with what the original does."""
    coverage: Coverage
    timing_sources: tuple[TimingSource, ...]
    tests: tuple[RequiredTests, ...]
    sites: tuple[Site, ...]
    """The calls in those tests that recipes refer to."""
    script_setting: ScriptSetting

    is_exhaustive: bool
    """Whether the suites hold every input that there is, as for a function of two booleans."""
    insufficient_reason: Explanation | None
    """Why agreeing on the suites would prove too little, if it would."""
    notes: tuple[str, ...]
    wants_more_inputs: bool = True
    """Whether it would be worth asking a model to write a generator of inputs."""
    is_boundary: bool = False
    """Whether it is for one of the functions at which a larger change is compared."""
    calls: tuple[str, ...] = ()
    """Those of the user's calls that gave it an input."""
    revealed: frozenset[str] = frozenset()
    """The recipes of counterexamples, which a prompt may have shown."""

    @property
    def cases(self) -> list[Case]:
        return [case for suite in self.suites for case in suite]

    @property
    def real_inputs(self) -> list[Input]:
        return list(dict.fromkeys(case.input for case in self.cases if case.input.is_real))

    @property
    def branches(self) -> Branches:
        return self.coverage.branches(case.input for case in self.cases)

    def with_revealed(self, recipes: Set[str]) -> "Corpus":
        return replace(self, revealed=self.revealed | recipes)

    def with_suite(self, suite: Suite, traits: Traits, file_access: FileAccess) -> "Corpus":
        """Add a suite that caught a wrong rewrite, with what the original showed of itself while answering it."""
        return replace(self, suites=(*self.suites, suite), traits=traits, file_access=file_access)

    def joined(self, other: "Corpus") -> "Corpus":
        """Add the inputs of another corpus, which was built around a call that the user added.

        An odd call must not weaken the check, so it only ever adds inputs. It is timed only if both corpora are sound.
        """
        if other.insufficient_reason and any(case.expected.opaque for case in other.cases):
            raise BadProblem.from_explanation(other.insufficient_reason)
        timing_sources = self.timing_sources
        if not self.insufficient_reason and not other.insufficient_reason:
            timing_sources += other.timing_sources
        return replace(
            self,
            suites=self.suites + other.suites,
            coverage=self.coverage.joined(other.coverage),
            file_access=self.file_access.joined(other.file_access),
            traits=self.traits.joined(other.traits),
            timing_sources=timing_sources,
        )
