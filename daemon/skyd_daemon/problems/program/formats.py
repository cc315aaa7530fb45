"""Reads each format in which a user can give a problem into one record. Everything here blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import files
from skyd_daemon.problems.base import CallBack
from skyd_daemon.problems.program import benchmarks, data_files, folders
from skyd_daemon.problems.program.callables import CalledBack, Functions, Sandboxed
from skyd_daemon.problems.program.evaluators import EvaluatorScorer
from skyd_daemon.problems.program.scoring import COMBINED, Scorer
from skyd_daemon.problems.program.scripts import Script
from skyd_protocol.errors import NotFound
from skyd_protocol.specs import AnyProgramSpec, CallableSpec, EvaluatorSpec, FolderSpec, Noise, ScorerSpec


@dataclass(frozen=True)
class ProgramDetails:
    """What differs between the formats."""

    name: str
    make_scorer: Callable[[Sandbox], Scorer]
    path: Path | None = None
    files: dict[str, str] = field(default_factory=dict)
    """The files of the scoring code, with their hashes."""
    identity: str = ""
    """Stands for any scoring code that is in no file."""
    metric: str = COMBINED
    higher_is_better: bool = True
    description: str = ""
    baseline: float | str | None = None
    noise: Noise = field(default_factory=Noise)
    holdout: bool = False
    notes: tuple[str, ...] = ()
    evaluator_source: str = ""
    hidden: tuple[Path, ...] = ()
    """What no agent may read."""
    data: Sequence[Path] = ()
    is_called_back: bool = False
    """Whether the scoring code could not be pickled, and so runs in the client."""


def read(spec: AnyProgramSpec, call_back: CallBack | None) -> ProgramDetails:
    match spec:
        case FolderSpec() if benchmarks.is_one(spec.path):
            return _read_benchmark(spec)
        case FolderSpec():
            return _read_folder(spec)
        case EvaluatorSpec():
            return _read_evaluator_file(spec)
        case CallableSpec():
            return _read_callable(spec, call_back)
        case ScorerSpec():
            return _read_scorer(spec, call_back)


def _read_folder(spec: FolderSpec) -> ProgramDetails:
    folder = folders.read(spec.path)
    notes = []
    if folder.ignored:
        notes.append(f"skyd does not use these keys of problem.yaml: {', '.join(folder.ignored)}.")
    return ProgramDetails(
        name=folder.name,
        make_scorer=lambda sandbox: Script(spec, folder.layout, sandbox),
        path=folder.path,
        files=folder.files,
        metric=folder.metric,
        higher_is_better=folder.higher_is_better,
        description=folder.description,
        baseline=folder.baseline,
        noise=folder.noise,
        holdout=folder.holdout and spec.holdout,
        notes=tuple(notes),
        hidden=folder.hidden,
        data=folder.data,
    )


def _read_benchmark(spec: FolderSpec) -> ProgramDetails:
    benchmark = benchmarks.read(Path(spec.path))
    return ProgramDetails(
        name=benchmark.path.name,
        make_scorer=lambda sandbox: benchmarks.BenchmarkScorer(spec, benchmark, sandbox),
        path=benchmark.path,
        files=files.hashes(benchmark.path / name for name in benchmark.scripts),
        holdout=spec.holdout,
        hidden=(benchmark.path,),
        data=benchmark.data,
    )


def _read_evaluator_file(spec: EvaluatorSpec) -> ProgramDetails:
    path = Path(spec.path)
    hashes = files.hashes([path])
    if not hashes:
        raise NotFound(f"There is no file {path}. Check the path.")

    def make_scorer(sandbox: Sandbox) -> Scorer:
        functions = Sandboxed(sandbox, spec.host, path.name, spec.timeout, path=spec.path)
        return EvaluatorScorer(spec, functions, path.name)

    return ProgramDetails(
        name=path.parent.name if path.stem.startswith("eval") else path.stem,
        make_scorer=make_scorer,
        path=path,
        files=hashes,
        evaluator_source=path.read_text("utf-8-sig", "replace"),
        data=data_files.named_in([path], path.parent),
    )


def _read_callable(spec: CallableSpec, call_back: CallBack | None) -> ProgramDetails:
    return ProgramDetails(
        name=spec.name,
        make_scorer=lambda sandbox: EvaluatorScorer(spec, _users_function(spec, sandbox, call_back), spec.name),
        identity=spec.identity,
        is_called_back=spec.pickle is None,
    )


def _read_scorer(spec: ScorerSpec, call_back: CallBack | None) -> ProgramDetails:
    def make_function(sandbox: Sandbox) -> Functions:
        return _users_function(spec, sandbox, call_back)

    return ProgramDetails(
        name=spec.name,
        make_scorer=lambda sandbox: Script(spec, folders.Layout(), sandbox, make_function),
        identity=spec.identity,
        metric=spec.metric,
        higher_is_better=spec.higher_is_better,
        description="Write a Python script. It is run in an empty folder, and scored by the files that it leaves.",
        baseline=spec.baseline,
        is_called_back=spec.pickle is None,
    )


def _users_function(spec: CallableSpec | ScorerSpec, sandbox: Sandbox, call_back: CallBack | None) -> Functions:
    if spec.pickle is not None:
        return Sandboxed(sandbox, spec.host, spec.name, spec.timeout, pickle=spec.pickle)
    assert call_back, "an evaluator that is called back never goes to a cluster"
    return CalledBack(call_back, spec.timeout)
