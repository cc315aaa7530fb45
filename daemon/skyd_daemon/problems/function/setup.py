"""Gets a function ready to be judged: starts its two runners in their sandbox, and builds its corpus or finds it."""

import dataclasses
import os
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.judge.corpus.build import CorpusBuilder
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.first_import import import_original
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.in_tests import ServerAccess
from skyd_daemon.judge.judge import Judge
from skyd_daemon.judge.pair import VersionPair
from skyd_daemon.judge.snapshots import Scope
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.problems.function.corpus_cache import BuiltCorpus, CorpusCache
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
    corpus_id: str | None
    """Names its corpus, if that is in the cache. It is the key under which the function may be put on standby."""

    @property
    def imported_files(self) -> list[str]:
        """The project's Python files that its import loads, by their paths from the root."""
        root = self.target.project.root
        return [os.path.relpath(path, root) for path in self.judge.corpus.imported.files if path.endswith(".py")]

    async def aclose(self) -> None:
        await self.original.close()
        await self.rewrite.close()


async def open_function(
    spec: FunctionSpec, options: OpenOptions, earlier: OpenFunction | None = None, scope: Scope | None = None
) -> OpenFunction:
    """Raises `BadProblem` if it cannot be judged. The corpus can be joined to that of an `earlier` opening.

    With a `scope`, the function is a boundary of a larger change, and the spec's text is the base's.
    """
    machine = options.machine
    target = await Target.find(spec, machine.worker, scope.root if scope else None)
    sandbox = await make_sandbox(spec, target.project.root, options)
    cache = CorpusCache(target, sandbox, options, scope)
    built = None if earlier else await cache.find()
    if built and isinstance(warm := machine.standby.take(built.id), OpenFunction):
        warm.judge.corpus = built.corpus  # it must not know the counterexamples of the last check
        return dataclasses.replace(warm, spec=spec, target=target)

    servers = ServerAccess(spec.allow_connect, machine.server_turn(None if spec.allow_connect else target.project.root))
    base, head, head_project = (scope.base, scope.head, scope.head_project) if scope else (None, None, None)
    original = FunctionVersion(sandbox, target.project, target.function.name, servers, snapshot=base)
    rewrite = FunctionVersion(sandbox, head_project or target.project, target.function.name, servers, original, head)
    try:
        if built:
            await _load_as_built(original, target, built.corpus)
            is_cached = True
        else:
            if earlier is None:  # otherwise its tests may have run on files that have since changed
                await cache.before_building()
            seed = str(options.seed)
            builder = CorpusBuilder(spec, target.function, target.project, original, machine.worker, seed, scope)
            if earlier:
                builder.go_on_from(earlier.tests, earlier.judge.corpus.preparation)
            built = BuiltCorpus(await builder.build(options.generator_author), builder.tests)
            spec = replace(spec, generator=builder.generator)
            is_cached = await cache.keep(spec, built)
    except BaseException:
        await original.close()
        raise
    judge = Judge(VersionPair(original, rewrite, machine.worker, machine.stopwatch), built.corpus)
    corpus_id = built.id if is_cached else None
    return OpenFunction(spec, target, sandbox.mechanism, original, rewrite, built.tests, judge, corpus_id)


async def _load_as_built(original: FunctionVersion, target: Target, corpus: Corpus) -> None:
    """Leave the original as building this corpus left it."""
    original.preparation = corpus.preparation
    original.reset_file_access(corpus.file_access)
    await original.use_sites(corpus.sites)
    await import_original(original, target.spec, target.project, target.function.line, corpus.import_samples)
