"""Gets a function ready to be judged: starts its two runners in their sandbox, and builds its corpus."""

from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.judge.corpus.build import CorpusBuilder
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.judge import Judge
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.problems.function.sandbox import make_sandbox
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import OpenOptions
from skyd_protocol.specs import FunctionSpec


@dataclass(frozen=True)
class OpenFunction:
    """A function with its judge. It holds two runners, so it must be closed."""

    spec: FunctionSpec
    """With the generator that a model wrote, if one did."""
    target: Target
    sandbox_mechanism: str
    original: FunctionVersion
    rewrite: FunctionVersion
    tests: ProjectTests
    judge: Judge

    async def aclose(self) -> None:
        await self.original.close()
        await self.rewrite.close()


async def open_function(spec: FunctionSpec, options: OpenOptions, tests: ProjectTests | None = None) -> OpenFunction:
    """Raises `BadProblem` if it cannot be judged. `tests` are those of an earlier opening, which need not run again."""
    machine = options.machine
    target = await Target.find(spec, machine.worker)
    sandbox = await make_sandbox(target, options)
    original = FunctionVersion(sandbox, target.project, target.function.name)
    rewrite = FunctionVersion(sandbox, target.project, target.function.name, original)
    builder = CorpusBuilder(spec, target.function, target.project, original, machine.worker, str(options.seed), tests)
    try:
        corpus = await builder.build(options.generator_author)
    except BaseException:
        await original.close()
        raise
    judge = Judge(VersionPair(original, rewrite, machine.worker, machine.stopwatch), corpus)
    spec = replace(spec, generator=builder.generator)
    return OpenFunction(spec, target, sandbox.mechanism, original, rewrite, builder.tests, judge)
