"""Keeps a function's corpus, so that a second check, an export, an accept or a resume need not build it again.

A corpus is found again only for the same text, options, variables, seed and interpreter, and only if no file in its
`Footprint` has changed. It is kept as it was built, without the counterexamples that rewrites add, so that no verdict
depends on an earlier check. It may hold secrets, so it stays in the daemon's memory.
"""

import asyncio
import hashlib
import os
import sys
import uuid
import zlib
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

import msgspec
from msgspec.structs import replace

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.git_status import git_status
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.snapshots import Scope
from skyd_daemon.problems.function.footprint import Footprint
from skyd_daemon.problems.function.target import Target, named_test_files
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.runner.user_code import RUNNER_FOLDER
from skyd_protocol.specs import FunctionSpec

_MOST_UNPACKED_BYTES = 32 << 20
_QUICKEST_COMPRESSION = 1
_MOST_REWRITE_FILES = 5
_TIME_ZONE_FILE = "/etc/localtime"


class BuiltCorpus(msgspec.Struct, frozen=True):
    """What a `CorpusBuilder` has made."""

    corpus: Corpus
    tests: ProjectTests
    id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class _Entry:
    packed: bytes
    """A `BuiltCorpus` and its `Footprint`."""
    rewrite_files: set[str] = field(default_factory=set)
    """The files that have been found to be only rewrites, which stays true while nothing else changes."""


class CorpusCache:
    """The machine's corpora, as one opening of a function sees them. Call `before_building`, and later `keep`."""

    def __init__(self, target: Target, sandbox: Sandbox, options: OpenOptions, scope: Scope | None = None) -> None:
        self._scope = scope and (scope.base, scope.code, scope.is_real_only)
        self._target = target
        self._sandbox = sandbox
        self._options = options
        self._entries = options.machine.corpora
        self._footprint: Footprint | None = None
        # Otherwise an answer may come from a server, or from any file on the machine.
        self._is_repeatable = sandbox.strict and not target.spec.allow_connect

    async def find(self) -> BuiltCorpus | None:
        if not self._is_repeatable:
            return None
        key = await asyncio.to_thread(self._key, self._target.spec)
        entry = self._entries.get(key)
        if not isinstance(entry, _Entry):
            return None
        built = await asyncio.to_thread(self._unpacked_if_current, entry)
        if built is None:
            self._entries.drop(key)
            return None
        may_get_generator = self._options.generator_author and not self._target.spec.generator
        return None if may_get_generator and built.corpus.wants_more_inputs else built

    async def before_building(self) -> None:
        """Take the footprint now, so that a change during the build is noticed too."""
        if not self._is_repeatable:
            return
        python = self._sandbox.interpreter
        tests = [str(path) for path in named_test_files(self._target.spec)]
        import_folders = filter(os.path.isabs, self._sandbox.variables.get("PYTHONPATH", "").split(os.pathsep))
        trees = [str(self._target.project.root), *tests, *import_folders, *python.source_folders, RUNNER_FOLDER]
        paths = [*python.installation, _TIME_ZONE_FILE]
        self._footprint = await asyncio.to_thread(Footprint.take, trees, paths, list(self._sandbox.hide))

    async def keep(self, spec: FunctionSpec, built: BuiltCorpus) -> bool:
        """Return whether it was kept. `spec` has any generator that a model wrote during the build."""
        # Too few inputs, or tests that were cut off, may be the fault of a busy machine, so a second try starts afresh.
        if self._footprint is None or built.corpus.insufficient_reason or built.tests.were_cut_off:
            return False
        packed = await asyncio.to_thread(self._packed, built, self._footprint)
        if packed is None:
            return False
        self._entries.put(await asyncio.to_thread(self._key, spec), _Entry(packed), len(packed))
        return True

    def _key(self, spec: FunctionSpec) -> str:
        """skyd's own version needs no place in it, since the corpora end with the daemon."""
        function, project, sandbox = self._target.function, self._target.project, self._sandbox
        parts = (
            replace(spec, name=function.name, line=None),
            function.occurrence,
            self._options.seed,
            sorted(sandbox.variables.items()),
            sandbox.interpreter,
            sandbox.read,
            project,
            self._scope,
        )
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _packed(self, built: BuiltCorpus, before: Footprint) -> bytes | None:
        footprint = before.including(self._paths_used(built.corpus))
        if footprint is None:
            return None
        try:
            data = msgspec.msgpack.encode((built, footprint))
        except (UnicodeEncodeError, OverflowError):  # a file's name is not UTF-8, or a number is too large
            return None
        return zlib.compress(data, _QUICKEST_COMPRESSION) if len(data) <= _MOST_UNPACKED_BYTES else None

    def _paths_used(self, corpus: Corpus) -> set[str]:
        """The files that the original is known to have read, and the paths outside its sandbox that it looked for."""
        root = self._target.project.root
        paths = {*corpus.imported.files, *corpus.imported.library_files}
        paths.update(os.path.join(root, name) for name in corpus.file_access.reads)
        paths.update(path for case in corpus.cases for path in case.expected.outside)
        return paths

    def _unpacked_if_current(self, entry: _Entry) -> BuiltCorpus | None:
        built, footprint = msgspec.msgpack.decode(zlib.decompress(entry.packed), type=tuple[BuiltCorpus, Footprint])
        changed = footprint.changed_paths()
        if changed is None or len(changed) > _MOST_REWRITE_FILES:
            return None
        for path in changed - entry.rewrite_files:
            if self._is_saved_text(path):
                continue
            if not self._is_only_a_rewrite(path, footprint, built.corpus):
                return None
            entry.rewrite_files.add(path)
        # Whether git tracks a database decides whether the function may read it, and shows in no file of the project.
        if git_status(self._target.project.root).databases != built.corpus.preparation.checked_in_databases:
            return None
        return built

    def _is_saved_text(self, path: str) -> bool:
        """Whether this is the function's own file, and holds the very text that the corpus was built from."""
        if Path(path) != self._own_path:
            return False
        try:
            return decode_source(Path(path).read_bytes()) == self._target.spec.text.replace("\r\n", "\n")
        except (OSError, SyntaxError, UnicodeError):
            return False

    def _is_only_a_rewrite(self, path: str, footprint: Footprint, corpus: Corpus) -> bool:
        spec = self._target.spec
        libraries = {part.removesuffix(".py") for file in corpus.imported.library_files for part in file.split(os.sep)}
        if Path(path).stem in libraries | sys.stdlib_module_names:  # it would be imported in place of that module
            return False
        commands = [tests.command or " ".join(tests.paths) for tests in spec.tests]
        commands += [spec.workload.command] if spec.workload else []
        texts = [spec.text, *spec.calls, spec.setup or "", spec.generator or "", *commands]
        texts += map(repr, self._sandbox.variables.values())
        used = {str(self._own_path), *self._paths_used(corpus)}
        name = self._target.function.name.rpartition(".")[2]
        return footprint.is_only_a_rewrite(path, name, used, "\n".join(texts).encode(errors="replace"))

    @property
    def _own_path(self) -> Path:
        return self._target.project.root / self._target.project.file
