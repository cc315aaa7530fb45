"""Gets a function ready to be judged: imports it, finds its inputs, and chooses what to time."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from skyd_daemon import source_api
from skyd_daemon.execution import interpreter
from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.build import CorpusBuilder
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import Oracle
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.corpus.timing_inputs import TimingInputs
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.version import FunctionVersion, ImportReport
from skyd_daemon.problems.base import GeneratorAuthor
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.specs import FunctionSpec, Isolation

_ARRAYS = "With no example of {}, skyd tried one dtype: the annotated one, or else float64. A --call can give another."
_SAMPLES = 5
_IMPORTING = re.compile(r'"(name|new|object|pickle|joint|array|series|frame)": ')


@dataclass(frozen=True)
class Opened:
    """`spec` may have gained a generator. `samples` are inputs that need modules of their own."""

    spec: FunctionSpec
    outline: FunctionInfo
    project: Project
    sandbox: str
    loaded: ImportReport
    samples: list[str]
    bench: Corpus

    async def aclose(self) -> None:
        await self.bench.original.close()
        await self.bench.candidate.close()


async def outline_of(spec: FunctionSpec, machine: Machine) -> FunctionInfo:
    if (spec.name is None) == (spec.line is None):
        raise InvalidParams("Pick the function by its name or by a line, and not by both.")
    if spec.path.lower().endswith(".ipynb"):
        raise BadProblem(
            f"{Path(spec.path).name} is a notebook, and skyd rewrites functions in Python files. "
            "Move the function into a .py file that the notebook imports."
        )
    paths = [spec.path, spec.python, *(path for each in spec.tests for path in (*each.paths, each.folder or "/"))]
    if not all(Path(each).is_absolute() for each in paths):
        raise InvalidParams("Paths and python must be absolute, as the daemon has a working folder of its own.")
    if any(bool(each.paths) == bool(each.command) for each in spec.tests):
        raise InvalidParams("Give tests as paths or as a command, and not as both.")
    return await machine.worker.call(source_api.Inspect(Path(spec.path).name, spec.text, spec.name, spec.line))


async def open_function(
    spec: FunctionSpec,
    machine: Machine,
    seed: str,
    author: GeneratorAuthor | None = None,
    tests: ProjectTests | None = None,
) -> Opened:
    """Raises `BadProblem` if it cannot. `tests` are those of an earlier opening, which need not run again."""
    outline = await outline_of(spec, machine)
    path = Path(spec.path).resolve()
    project = Project.around(path, outline.relative_imports)
    outside = [Path(each.partition("::")[0]) for named in spec.tests for each in named.paths]
    sandbox = await machine.sandboxes.make(spec.sandbox, await interpreter.probe(spec.python), [project.root, *outside])
    original = FunctionVersion(sandbox, project, path, outline.name)
    candidate = FunctionVersion(sandbox, project, path, outline.name, original)
    async with contextlib.AsyncExitStack() as on_failure:
        on_failure.push_async_callback(original.close)
        loaded = await _load(original, spec, outline, [])
        described = await original.describe(outline.uses)
        if not described.items:
            raise BadProblem(f"Cannot read the signature of {outline.name}: {described.last_words}.")
        given = await examples.gather(original, outline, spec.calls)
        tests = tests or await _tests(original, spec, outline.name)
        recipes = [*(each.recipe for each in given), *tests.recipes]
        if samples := sorted(filter(_IMPORTING.search, recipes), key=len)[:_SAMPLES]:
            loaded = await _load(original, spec, outline, samples)

        context = "\n\n".join(filter(None, [outline.context, *described.items[0].helpers]))
        domain = worker_api.InputSpace(
            outline.name, described.items[0].parameters, context=context, tolerance=spec.tolerance
        )
        study = CorpusBuilder(spec, outline, Oracle(original, machine.worker, domain), loaded, tests, seed)
        found = await study.run(given, author)
        if found.explorer is None:
            raise BadProblem(" ".join([*tests.notes, str(found.doubt)]))
        workload = TimingInputs(study.reference, found.suite, found.plan.growths, study.spec.generator, seed)
        on_failure.pop_all()
    bench = Corpus(
        outline.original.source,
        candidate,
        study.reference,
        workload,
        tests,
        machine.stopwatch,
        [found.suite],
        found.explorer,
        loaded,
        found.doubt,
        found.plan.finite,
        (*tests.notes, *[_ARRAYS.format(", ".join(found.plan.arrays))] * bool(found.plan.arrays)),
    )
    return Opened(study.spec, outline, project, sandbox.mechanism, loaded, samples, bench)


async def _tests(original: FunctionVersion, spec: FunctionSpec, name: str) -> ProjectTests:
    tests = ProjectTests()
    for each in spec.tests:
        await tests.record(original, each, name)
    if not spec.tests:
        await tests.discover(original, widely=False)
    return tests


async def _load(
    original: FunctionVersion, spec: FunctionSpec, outline: FunctionInfo, samples: list[str]
) -> ImportReport:
    loading = await original.load(spec.text, outline.line, samples=samples)
    if not loading.ending:
        return loading.items[0]
    cause, file = loading.last_words, Path(spec.path).name
    if missing := re.match(r"ModuleNotFoundError: No module named ('[^']+')", cause):
        fix = "Install it there, or name the project's Python with --python."
        raise BadProblem(f"{file} imports {missing[1]}, which {spec.python} lacks. {fix}")
    fix = "Fix that first."
    if spec.sandbox is not Isolation.OFF and re.match(r"(Permission|FileNotFound|OS|URL|Operational)Error", cause):
        fix = "It runs in a sandbox, where it has no network and can write only in its working folder."
    elif re.match(r"KeyError: .*environ", cause):
        fix = "It gets none of your shell's variables. Have it load them from a .env file, or give them defaults."
    raise BadProblem(f"{file} cannot be imported: {cause}. {fix}")
