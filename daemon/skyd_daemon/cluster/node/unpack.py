"""Lays a problem's files out on a worker, and points the problem at them."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.cluster.service.pack import Manifest
from skyd_daemon.problems.remote import ASTRAY, Assignment
from skyd_protocol import secrets
from skyd_protocol.specs import AnyProgramSpec, EvaluatorSpec, FolderSpec, FunctionSpec, Tests

_OF_ONE_MACHINE = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")


class Store:
    """Each content once, under its hash. Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def lacking(self, manifest: Manifest) -> list[str]:
        return sorted({each.hash for each in manifest.files} - set(os.listdir(self._folder)))

    def add(self, contents: Mapping[str, bytes]) -> None:
        for name, data in contents.items():
            (part := self._folder / f"{name}.{id(contents)}").write_bytes(data)
            part.rename(self._folder / name)

    def lay_out(self, manifest: Manifest, tree: Path) -> None:
        """Each file lies at its old path under `tree`, so that relative paths between them still hold."""
        tree.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in manifest.folders:
            os.makedirs(f"{tree}{folder}", exist_ok=True)
        for link, target in manifest.links.items():
            Path(f"{tree}{link}").parent.mkdir(parents=True, exist_ok=True)
            os.symlink(f"{tree}{target}", f"{tree}{link}")
        for each in manifest.files:
            (copy := Path(f"{tree}{each.path}")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._folder / each.hash, copy)
            copy.chmod(0o700 if each.is_executable else 0o600)
        for root in (Path(f"{tree}{each}") for each in manifest.roots):
            if not root.is_file():  # the mark of a project's root, which as a hidden folder has not travelled
                (root / ".git").mkdir(parents=True, exist_ok=True)


class PathMap:
    def __init__(self, manifest: Manifest, tree: Path) -> None:
        self._assignment = manifest.assignment
        self._tree = str(tree)
        roots = "|".join(map(re.escape, manifest.roots)) or "(?!)"
        self._roots = re.compile(rf"(?<![\w./-])(?=(?:{roots})(?![\w.-]))")

    def assignment(self) -> Assignment:
        given = self._assignment
        if isinstance(given.spec, FunctionSpec):
            return replace(given, spec=self._function(given.spec))
        spec = self._program(given.spec)
        return replace(given, spec=spec, variables=self._variables(spec))

    def back(self, text: str) -> str:
        """With the daemon's paths, and the cause of a failure to find one of those here."""
        is_astray = "No such file" in text and self._roots.search(text)
        return text.replace(self._tree, "") + f"\n{ASTRAY}" * bool(is_astray)

    def _there(self, text: str) -> str:
        return self._roots.sub(lambda _: self._tree, text)

    def _function(self, spec: FunctionSpec) -> FunctionSpec:
        tests = (
            Tests(tuple(map(self._there, e.paths)), e.command and self._there(e.command), self._copied(e.folder))
            for e in spec.tests
        )
        return replace(spec, path=self._there(spec.path), python=_python(spec.python), tests=tuple(tests))

    def _program(self, spec: AnyProgramSpec) -> AnyProgramSpec:
        host = replace(
            spec.host,
            python=_python(spec.host.python),
            folder=self._copied(spec.host.folder),
            sys_path=tuple(dict.fromkeys(filter(None, map(self._copied, spec.host.sys_path)))),
            allow_write=tuple(map(self._there, spec.host.allow_write)),
        )
        if isinstance(spec, EvaluatorSpec | FolderSpec):
            return replace(spec, host=host, path=self._there(spec.path))
        return replace(spec, host=host)

    def _copied(self, folder: str | None) -> str | None:
        there = self._there(folder or "")
        return there if there.startswith(self._tree) and os.path.isdir(there) else None

    def _variables(self, spec: AnyProgramSpec) -> dict[str, str]:
        """The worker knows best where its programs and devices are, but a variable passed by name is the user's."""
        given = {name: self._there(each) for name, each in self._assignment.variables.items()}
        withheld = secrets.among(os.environ)
        own = {name: each for name, each in os.environ.items() if name not in withheld}
        merged = {name: each for name, each in given.items() if name not in _OF_ONE_MACHINE} | own
        merged["PYTHONPATH"] = os.pathsep.join(filter(None, [*spec.host.sys_path, own.get("PYTHONPATH")]))
        return merged | {name: given[name] for name in spec.host.passed if name in given}


def _python(named: str | None) -> str:
    return named if named and os.path.exists(named) else sys.executable
