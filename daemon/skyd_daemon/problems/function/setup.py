"""Gets a function ready to be judged: starts its two runners in their sandbox, and builds its corpus."""

from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.corpus.build import CorpusBuilder, GeneratorAuthor
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.judge import Judge
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.problems.function.target import Target, named_test_files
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


async def open_function(
    spec: FunctionSpec,
    machine: Machine,
    seed: int,
    author: GeneratorAuthor | None = None,
    tests: ProjectTests | None = None,
) -> OpenFunction:
    """Raises `BadProblem` if it cannot be judged. `tests` are those of an earlier opening, which need not run again."""
    target = await Target.find(spec, machine.worker)
    sandbox = await _make_sandbox(target, machine)
    original = FunctionVersion(sandbox, target.project, target.function.name)
    rewrite = FunctionVersion(sandbox, target.project, target.function.name, original)
    builder = CorpusBuilder(spec, target.function, target.project, original, machine.worker, str(seed), tests)
    try:
        corpus = await builder.build(author)
    except BaseException:
        await original.close()
        raise
    judge = Judge(VersionPair(original, rewrite, machine.worker, machine.stopwatch), corpus)
    spec = replace(spec, generator=builder.generator)
    return OpenFunction(spec, target, sandbox.mechanism, original, rewrite, builder.tests, judge)


async def _make_sandbox(target: Target, machine: Machine) -> Sandbox:
    """It shows the project, and any tests that the user named outside it."""
    spec = target.spec
    python = await interpreter.probe(spec.python)
    return await machine.sandboxes.make(spec.sandbox, python, [target.project.root, *named_test_files(spec)])
