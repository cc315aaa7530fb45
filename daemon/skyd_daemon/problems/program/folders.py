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
    """How a solution is run and scored. With no `run`, the `score` command runs the solution itself.

    Commands may hold `{python}`, `{solution}` and `{result}`. Only the scorer may read `private`, and only holdout
    runs may read `holdout_inputs`.
    """

    run: tuple[str, ...] | None = ("{python}", "{solution}")
    score: tuple[str, ...] = ()
    links: dict[str, str] = field(default_factory=dict)
    time_limit: float | None = None
    private: tuple[Path, ...] = ()
    holdout_inputs: tuple[Path, ...] = ()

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
    """`baseline` is a score, or a solution's source. `ignored` holds the manifest's keys that skyd does not use."""

    path: Path
    name: str
    metric: str
    higher_is_better: bool
    description: str
    layout: Layout
    holdout: bool
    baseline: float | str | None
    noise: Noise
    files: dict[str, str]
    ignored: list[str]

    @property
    def data(self) -> list[Path]:
        """What its commands may read. Any other file in its folder may be a log that grows meanwhile."""
        folders = [Path(each) for each in self.layout.links.values() if each != str(self.path)]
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
    bundled = sorted(each.parent.name for each in _BUNDLED.glob("*/problem.yaml"))
    if name_or_path in bundled:
        return _BUNDLED / name_or_path
    if not Path(name_or_path).is_absolute():
        raise NotFound(f"There is no file, folder or bundled problem {name_or_path!r}. Bundled: {', '.join(bundled)}.")
    if not Path(name_or_path, "problem.yaml").is_file():
        raise NotFound(f"{name_or_path} has no problem.yaml. Give a problem folder, or an evaluator's file.")
    return Path(name_or_path).resolve()


def _with_targets(paths: list[Path]) -> tuple[Path, ...]:
    """Hiding a folder of links would hide nothing, so what they point to is added."""
    links = (each for path in paths for each in path.rglob("*") if each.is_symlink() and each.exists())
    return *paths, *(real for real in map(Path.resolve, links) if not any(map(real.is_relative_to, paths)))


class _Reader:
    def __init__(self, path: Path, document: Document) -> None:
        self._path = path
        self._document = document
        found = document.convert(_Manifest)
        self._manifest, self._ignored = found.value, found.unknown

    def folder(self) -> Folder:
        path, manifest = self._path, self._manifest
        texts = [self._text("description", manifest.description)]
        if manifest.contract or (path / "contract.md").exists():
            texts.append(self._text("contract", manifest.contract or "contract.md"))
        noise = manifest.evaluation or _Evaluation()
        layout = self._layout()
        return Folder(
            path,
            manifest.problem_id or path.name,
            manifest.metric,
            manifest.higher_is_better,
            "\n\n".join(text.strip() for text in texts),
            layout,
            manifest.holdout,
            self._baseline(),
            Noise(noise.n_replicates, noise.min_improvement, noise.noise_k),
            files.hashes(self._scoring_files(layout)),
            self._ignored,
        )

    def _scoring_files(self, layout: Layout) -> list[Path]:
        """What the manifest names, and the code beside it."""
        folders = {self._path, *(each.parent for each in layout.scripts)}
        code = [each for folder in folders for each in folder.iterdir() if each.suffix in (".py", ".sh")]
        found = {self._path / "problem.yaml", *layout.scripts, *code, *layout.private, *layout.holdout_inputs}
        return sorted(each for each in found if each.is_file() and each.stat().st_size <= _LARGEST_HASHED_BYTES)

    def _layout(self) -> Layout:
        manifest = self._manifest
        data = self._existing("data_dir", manifest.data_dir) if manifest.data_dir else self._path / "data"
        links = {"problem": str(self._path), "data": str(data if data.is_dir() else self._path)}
        hidden = [
            _with_targets([self._existing(key, name) for name in ([names] if isinstance(names, str) else names)])
            for key, names in (("private", manifest.private), ("holdout_inputs", manifest.holdout_inputs))
        ]
        if manifest.score is None:
            if manifest.private:
                raise self._document.error(
                    "private", "it needs `score:`, as a verifier's solution reads all that it can"
                )
            return Layout(None, self._command("verifier", manifest.verifier), links, manifest.time_limit_s, *hidden)
        run = self._command("run", manifest.run) if manifest.run else Layout.run
        return Layout(run, self._command("score", manifest.score), links, manifest.time_limit_s, *hidden)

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
        if isinstance(command, str) or len(command) == 1:
            script = self._existing(key, command if isinstance(command, str) else command[0])
            if script.suffix == ".py":
                return "{python}", str(script)
            if script.suffix == ".sh" and b"\r\n" in script.read_bytes():
                raise self._document.error(
                    key, f"{script.name} has CRLF line ends, which no shell runs. Save it with LF"
                )
            # An archive or a checkout often loses the executable bit.
            return (str(script),) if os.access(script, os.X_OK) or script.suffix != ".sh" else ("bash", str(script))
        return tuple(str(self._path / word) if os.path.isfile(self._path / word) else word for word in command)

    def _existing(self, key: str, name: str) -> Path:
        if not (self._path / name).exists():
            raise self._document.error(key, f"there is no {name} in the problem's folder")
        return self._path / name

    def _text(self, key: str, name: str) -> str:
        try:
            return self._existing(key, name).read_text("utf-8-sig")
        except UnicodeError as error:
            raise self._document.error(key, f"{name} is not UTF-8. Save it as UTF-8") from error
