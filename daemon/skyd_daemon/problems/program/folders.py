"""Reads a problem folder: its `problem.yaml`, its texts, and the commands that run and score a solution."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from skyd_daemon.problems import files
from skyd_daemon.problems.program import data_files
from skyd_protocol.errors import BadProblem, InvalidParams, NotFound
from skyd_protocol.specs import Amount, Margin, Noise
from skyd_protocol.yaml_files import Document

_BUNDLED = Path(__file__).parent / "bundled"
_LARGEST_HASHED_BYTES = 1 << 20

_Command = str | Annotated[list[str], Meta(min_length=1)]


class _Evaluation(Struct):
    n_replicates: Annotated[int, Meta(ge=1, le=1000)] = 1
    min_improvement: Margin = 0
    noise_k: Margin = 0


class _Manifest(Struct):
    metric: str
    higher_is_better: bool
    problem_id: str | None = None
    description: str = "description.md"
    contract: str | None = None
    verifier: _Command = "verifier.sh"
    run: _Command | None = None
    score: _Command | None = None
    time_limit_s: Amount | None = None
    private: str | list[str] = []
    holdout: bool = False
    holdout_inputs: str | list[str] = []
    baseline: float | str | None = None
    baseline_files: dict[str, str] = {}
    data_dir: str | None = None
    evaluation: _Evaluation | None = None
    chart_baselines: Any = None


@dataclass(frozen=True)
class Layout:
    """How a solution is run and scored. Commands may hold `{python}`, `{solution}` and `{result}`."""

    run: tuple[str, ...] | None = ("{python}", "{solution}")
    """None if the `score` command runs the solution itself."""
    score: tuple[str, ...] = ()
    links: dict[str, str] = field(default_factory=dict)
    """The links in a solution's working folder, by their names."""
    time_limit: float | None = None
    private: tuple[Path, ...] = ()
    """What only the scorer may read."""
    holdout_inputs: tuple[Path, ...] = ()
    """What only holdout runs may read."""

    @property
    def scripts(self) -> list[Path]:
        """The problem's own files that its commands name."""
        return [Path(word) for word in (*(self.run or ()), *self.score) if word.startswith(self.links["problem"])]

    @property
    def paths(self) -> list[Path]:
        """All the files and folders that it names, which need not lie in the problem's."""
        return [*map(Path, self.links.values()), *self.scripts, *self.private, *self.holdout_inputs]


@dataclass(frozen=True)
class Folder:
    """A problem folder, as it has been read."""

    path: Path
    name: str
    metric: str
    higher_is_better: bool
    description: str
    layout: Layout
    holdout: bool
    baseline: float | str | None
    """A score, or a solution's source."""
    noise: Noise
    files: dict[str, str]
    """The files of its scoring code, with their hashes."""
    ignored: list[str]
    """The keys of its `problem.yaml` that skyd does not use."""

    @property
    def data(self) -> list[Path]:
        """What its commands may read. Any other file in its folder may be a log that grows meanwhile."""
        folders = [Path(target) for target in self.layout.links.values() if target != str(self.path)]
        given = data_files.within([*folders, *self.layout.private, *self.layout.holdout_inputs])
        return [*given, *data_files.named_in(map(Path, self.files), self.path)]

    @property
    def hidden(self) -> tuple[Path, ...]:
        """What no agent may read. A scorer that has a holdout split may well hold its answers."""
        scorer = [Path(word) for word in self.layout.score if self.holdout and word.startswith(str(self.path))]
        return *self.layout.private, *self.layout.holdout_inputs, *scorer


def read(name_or_path: str) -> Folder:
    path = _find(name_or_path)
    try:
        document = Document.parse((path / "problem.yaml").read_bytes(), str(path / "problem.yaml"))
        return _Reader(path, document).folder()
    except OSError as error:
        raise BadProblem(f"Cannot read {error.filename}: {error.strerror}.") from error
    except InvalidParams as error:
        raise BadProblem(str(error)) from error


def _find(name_or_path: str) -> Path:
    bundled = sorted(manifest.parent.name for manifest in _BUNDLED.glob("*/problem.yaml"))
    if name_or_path in bundled:
        return _BUNDLED / name_or_path
    if not Path(name_or_path).is_absolute():
        raise NotFound(f"There is no file, folder or bundled problem {name_or_path!r}. Bundled: {', '.join(bundled)}.")
    if not Path(name_or_path, "problem.yaml").is_file():
        raise NotFound(f"{name_or_path} has no problem.yaml. Give a problem folder, or an evaluator's file.")
    return Path(name_or_path).resolve()


def _with_targets(paths: list[Path]) -> tuple[Path, ...]:
    """Hiding a folder of links would hide nothing, so what they point to is added."""
    targets: list[Path] = []
    for path in paths:
        targets += [link.resolve() for link in path.rglob("*") if link.is_symlink() and link.exists()]
    outside = [target for target in targets if not any(target.is_relative_to(path) for path in paths)]
    return *paths, *outside


class _Reader:
    def __init__(self, path: Path, document: Document) -> None:
        self._path = path
        self._document = document
        converted = document.convert(_Manifest)
        self._manifest = converted.value
        self._ignored = converted.unknown

    def folder(self) -> Folder:
        path, manifest = self._path, self._manifest
        texts = [self._text("description", manifest.description)]
        if manifest.contract or (path / "contract.md").exists():
            texts.append(self._text("contract", manifest.contract or "contract.md"))
        noise = manifest.evaluation or _Evaluation()
        layout = self._layout()
        return Folder(
            path=path,
            name=manifest.problem_id or path.name,
            metric=manifest.metric,
            higher_is_better=manifest.higher_is_better,
            description="\n\n".join(text.strip() for text in texts),
            layout=layout,
            holdout=manifest.holdout,
            baseline=self._baseline(),
            noise=Noise(noise.n_replicates, noise.min_improvement, noise.noise_k),
            files=files.hashes(self._scoring_files(layout)),
            ignored=self._ignored,
        )

    def _scoring_files(self, layout: Layout) -> list[Path]:
        """What the manifest names, and the code beside it."""
        paths = {self._path / "problem.yaml", *layout.scripts, *layout.private, *layout.holdout_inputs}
        for folder in {self._path, *(script.parent for script in layout.scripts)}:
            paths.update(path for path in folder.iterdir() if path.suffix in (".py", ".sh"))
        return sorted(path for path in paths if path.is_file() and path.stat().st_size <= _LARGEST_HASHED_BYTES)

    def _layout(self) -> Layout:
        manifest = self._manifest
        data = self._existing("data_dir", manifest.data_dir) if manifest.data_dir else self._path / "data"
        links = {"problem": str(self._path), "data": str(data if data.is_dir() else self._path)}
        private = self._hidden_paths("private", manifest.private)
        holdout_inputs = self._hidden_paths("holdout_inputs", manifest.holdout_inputs)
        if manifest.score is not None:
            run = self._command("run", manifest.run) if manifest.run else Layout.run
            score = self._command("score", manifest.score)
        elif manifest.private:
            raise self._document.error("private", "it needs `score:`, as a verifier's solution reads all that it can")
        else:
            run = None
            score = self._command("verifier", manifest.verifier)
        return Layout(run, score, links, manifest.time_limit_s, private, holdout_inputs)

    def _hidden_paths(self, key: str, names: str | list[str]) -> tuple[Path, ...]:
        if isinstance(names, str):
            names = [names]
        return _with_targets([self._existing(key, name) for name in names])

    def _baseline(self) -> float | str | None:
        manifest = self._manifest
        if isinstance(manifest.baseline, str):
            try:
                return float(manifest.baseline)  # YAML reads 1e-3 as text
            except ValueError:
                return self._text("baseline", manifest.baseline)
        if manifest.baseline is None and manifest.baseline_files:
            copies = [
                f"shutil.copyfile({f'problem/{old}'!r}, {new!r})\n" for new, old in manifest.baseline_files.items()
            ]
            return "import shutil\n\n" + "".join(copies)
        return manifest.baseline

    def _command(self, key: str, command: str | list[str]) -> tuple[str, ...]:
        """Scripts go by their real paths, which a solution cannot replace as it could a link in its folder."""
        words = [command] if isinstance(command, str) else command
        if len(words) > 1:
            return tuple(str(self._path / word) if os.path.isfile(self._path / word) else word for word in words)
        script = self._existing(key, words[0])
        if script.suffix == ".py":
            return "{python}", str(script)
        if script.suffix == ".sh" and b"\r\n" in script.read_bytes():
            raise self._document.error(key, f"{script.name} has CRLF line ends, which no shell runs. Save it with LF")
        if script.suffix == ".sh" and not os.access(script, os.X_OK):
            return "bash", str(script)  # an archive or a checkout often loses the executable bit
        return (str(script),)

    def _existing(self, key: str, name: str) -> Path:
        if not (self._path / name).exists():
            raise self._document.error(key, f"there is no {name} in the problem's folder")
        return self._path / name

    def _text(self, key: str, name: str) -> str:
        try:
            return self._existing(key, name).read_text("utf-8-sig")
        except UnicodeError as error:
            raise self._document.error(key, f"{name} is not UTF-8. Save it as UTF-8") from error
