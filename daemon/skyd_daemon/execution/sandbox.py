"""Decides what contains a runner on this machine, and what it may read and write."""

import asyncio
import glob
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from skyd_daemon.execution.bytecode import BytecodeCache
from skyd_daemon.execution.connections.servers import NAME_FILES, RESOLVER_VARIABLES, Servers
from skyd_daemon.execution.interpreter import Interpreter, probe
from skyd_daemon.execution.scratch import Scratch
from skyd_daemon.runner.sandbox import landlock, seccomp
from skyd_daemon.runner.sandbox.confinement import Confinement
from skyd_daemon.runner.user_code import RUNNER_FOLDER
from skyd_protocol.errors import Uncontained
from skyd_protocol.fixes import TurnSandboxOff
from skyd_protocol.home import BYTECODE
from skyd_protocol.specs import Isolation

_STRICT_MEMORY_BYTES = 4 << 30
_STRICT_FILE_BYTES = 1 << 30
_STANDARD_FILE_BYTES = 64 << 30
_GPU_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd")
# What the strict sandbox shows of the system, which is enough to run Python and its libraries.
_SYSTEM_PATHS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu"),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "localtime", "passwd", "group")),
    *(f"/etc/{name}" for name in ("mime.types", "os-release", "fonts", "ssl/certs", "ssl/openssl.cnf")),
)
# Where secrets are kept, relative to the user's home. No sandbox shows these.
_KEY_STORES = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".local/share/keyrings"),
    *(".netrc", ".pypirc", ".npmrc", ".git-credentials", ".config/gcloud", ".config/gh"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".kaggle", ".pgpass", ".vault-token"),
    *(".cargo/credentials.toml", ".config/rclone", ".config/op", ".claude/.credentials.json", ".codex/auth.json"),
)
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_BUBBLEWRAP_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


class Mechanism(StrEnum):
    """What enforces a sandbox."""

    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "Landlock"
    NONE = "none"


@dataclass(frozen=True)
class Sandbox:
    """What one problem's runners may do, and how they are started."""

    mechanism: Mechanism
    scratch: Scratch
    interpreter: Interpreter
    bytecode: BytecodeCache
    """The one part of the daemon's folder that it may read."""
    strict: bool
    """Whether it has no network, no GPU, and less memory and disk."""
    read: tuple[str, ...]
    hide: tuple[str, ...] = ()
    """Paths within `read` or `write` that stay out of reach."""
    write: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables from the client."""
    held_back: frozenset[str] = frozenset()
    """The names of those `variables` that a runner gets only once it is confined."""
    has_offline_jobs: bool = False
    """Whether its jobs are kept from the network, even if the loading of their code is not."""
    is_supervised: bool = False
    """Whether a `Supervisor` sees its runners' connections, and its jobs have none."""
    servers: Servers | None = None
    """The only servers that it can connect to, if any were named."""

    @property
    def readable(self) -> list[str]:
        return [*self.read, self.bytecode.folder]

    def connecting_to(self, addresses: Iterable[str]) -> "Sandbox":
        """Return a copy whose runner, subject and their programs can connect to these addresses alone, and whose jobs
        cannot connect at all. Each is HOST:PORT or the absolute path of a socket.

        With no address, or with the sandbox off, it reaches what this one does. `Servers.parse` refuses a bad address.
        """
        servers = Servers.parse(addresses, self.hide)
        if self.mechanism is Mechanism.NONE or not servers.are_any:
            return replace(self, is_supervised=not self.strict)
        return replace(self, is_supervised=True, servers=servers, read=_outermost([*self.read, *NAME_FILES]))

    def hiding(self, paths: Iterable[Path]) -> "Sandbox":
        return replace(self, hide=(*self.hide, *_existing(paths)))

    def writing(self, paths: Iterable[Path]) -> "Sandbox":
        return replace(self, write=(*self.write, *_existing(paths)))

    def with_agent_folders(self, paths: Iterable[Path]) -> "Sandbox":
        """Return a copy that may write in a coding agent's own folders, and read the keys that it keeps there."""
        folders = _existing(paths)
        own_keys = {path for path in self.hide if path.endswith(_KEY_STORES) and os.path.dirname(path) in folders}
        still_hidden = tuple(path for path in self.hide if path not in own_keys)
        return replace(self, write=(*self.write, *folders), hide=still_hidden)

    def may_write(self, folder: Path) -> bool:
        if self.mechanism is Mechanism.NONE:
            return True
        return any(folder.resolve().is_relative_to(writable) for writable in self.write)

    def command(self, arguments: list[str], scratch: str) -> list[str]:
        """Return the command line that runs the user's interpreter with these arguments."""
        command = [self.interpreter.executable, *arguments]
        if self.mechanism is not Mechanism.BUBBLEWRAP:
            return command
        return [shutil.which("bwrap") or "bwrap", *self._bubblewrap_options(scratch), "--", *command]

    def _bubblewrap_options(self, scratch: str) -> list[str]:
        """The order matters, since a later mount covers an earlier one."""
        options = list(_BUBBLEWRAP_ISOLATION)
        if not self.strict:
            options.append("--share-net")
        for path in self.read:
            options += ["--ro-bind", path, path]
        for path in self.write:
            options += ["--bind", path, path]
        for path in self.hide:
            if any(Path(path).is_relative_to(folder) for folder in (*self.read, *self.write)):
                options += ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        options += ["--ro-bind-try", self.bytecode.folder, self.bytecode.folder]
        options += ["--dev", "/dev"]
        for path in self._gpu_devices:
            options += ["--dev-bind", path, path]
        options += ["--proc", "/proc"]
        scratch_bytes = min(self._file_bytes, _machine_memory_bytes() // 4)  # a tmpfs is held in memory
        options += ["--size", str(scratch_bytes), "--tmpfs", scratch]
        return [*options, "--remount-ro", "/", "--chdir", scratch]

    def environment(self, scratch: str) -> tuple[dict[str, str], dict[str, str]]:
        """Return the variables that a runner starts with, and those that are `held_back`. None is the daemon's."""
        environment = {"HOME": str(Path.home()), "LANG": "C.UTF-8"}
        # Thread pools do not survive a fork, and they blur timings.
        environment.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))
        environment.update(self.variables)
        if self.servers:
            environment.update(RESOLVER_VARIABLES)
        if self.strict:
            environment["XDG_CACHE_HOME"] = scratch
        if self.strict or self.has_offline_jobs:
            # The original and a candidate run in different processes, and must iterate over sets in the same order.
            environment["PYTHONHASHSEED"] = "0"
        path = self.variables.get("PATH", "/usr/local/bin:/usr/bin:/bin")
        environment["PATH"] = f"{Path(self.interpreter.executable).parent}:{path}"
        environment["TMPDIR"] = scratch
        held_back = {name: environment.pop(name) for name in sorted(self.held_back)}
        return environment, held_back

    def confinement(self, supervisor: int | None = None) -> Confinement:
        """Return the part of the sandbox that the runner applies to itself. `supervisor` is a descriptor of its own."""
        writable = [*self.write, *self._gpu_devices]
        if not self.strict:
            writable.append("/dev/shm")
        return Confinement(
            enforced=self.mechanism is not Mechanism.NONE,
            wrapped=self.mechanism is Mechanism.BUBBLEWRAP,
            read=[*self.readable, "/proc"],
            write=writable,
            hide=list(self.hide),
            strict=self.strict,
            memory_bytes=_STRICT_MEMORY_BYTES if self.strict else _machine_memory_bytes() * 3 // 4,
            file_bytes=self._file_bytes,
            supervisor=supervisor,
            limits_connections=self.servers is not None,
            has_offline_jobs=self.is_supervised or (self.has_offline_jobs and not self.strict),
        )

    @property
    def _gpu_devices(self) -> list[str]:
        if self.strict:
            return []
        return [path for pattern in _GPU_DEVICES for path in glob.glob(pattern)]

    @property
    def _file_bytes(self) -> int:
        return _STRICT_FILE_BYTES if self.strict else _STANDARD_FILE_BYTES


class Sandboxes:
    """Makes sandboxes. All of them hide the daemon's own folder and the user's key stores."""

    def __init__(self, home: Path, scratch: Path | None = None) -> None:
        self.scratch = Scratch(home, scratch)
        self._home = home
        self._mechanism: Mechanism | None = None
        self._own_interpreter: Interpreter | None = None

    async def make(
        self, isolation: Isolation, interpreter: Interpreter, project: Iterable[Path], variables: Mapping[str, str] = {}
    ) -> Sandbox:
        """Return a sandbox that can read the paths in `project`. Raise `Uncontained` if nothing can enforce it."""
        mechanism = Mechanism.NONE if isolation is Isolation.OFF else await self.best_mechanism()
        strict = isolation is Isolation.STRICT
        if strict:
            readable = [*_SYSTEM_PATHS, *interpreter.paths, RUNNER_FOLDER, *map(str, project)]
            writable = []
        else:
            readable = ["/"]
            writable = [Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")]
        hidden = [self._home, *(Path.home() / name for name in _KEY_STORES)]
        bytecode = BytecodeCache(self._home / BYTECODE, interpreter)
        sandbox = Sandbox(
            mechanism, self.scratch, interpreter, bytecode, strict, _outermost(readable), variables=variables
        )
        return sandbox.writing(writable).hiding(hidden)

    async def for_own_python(self, isolation: Isolation, variables: Mapping[str, str] = {}) -> Sandbox:
        """Return a sandbox for skyd's own interpreter, for use in a search that is already open.

        If nothing can enforce it, the search could open only because the user turned the sandbox off.
        """
        if self._own_interpreter is None:
            self._own_interpreter = await probe(sys.executable)
        return await self.make_best_effort(isolation, self._own_interpreter, variables)

    async def make_best_effort(
        self, isolation: Isolation, python: Interpreter, variables: Mapping[str, str] = {}
    ) -> Sandbox:
        """Return a sandbox with no project in it, which is turned off if nothing can enforce it."""
        try:
            return await self.make(isolation, python, [], variables)
        except Uncontained:
            return await self.make(Isolation.OFF, python, [], variables)

    async def best_mechanism(self) -> Mechanism:
        """Return the strongest mechanism that works on this machine. Raise `Uncontained` if none does."""
        if self._mechanism is None:
            if await _bubblewrap_works():
                self._mechanism = Mechanism.BUBBLEWRAP
            elif landlock.version() and seccomp.supported():
                self._mechanism = Mechanism.LANDLOCK
            else:
                raise Uncontained(
                    "This machine has neither a working bubblewrap nor Landlock, so code that skyd runs could "
                    "change your files and use the network.",
                    TurnSandboxOff(),
                )
        return self._mechanism


async def _bubblewrap_works() -> bool:
    """Try bubblewrap out, because it is often installed but blocked, as in a container."""
    if not shutil.which("bwrap"):
        return False
    trial = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--size", "4096", "--tmpfs", "/tmp")
    process = await asyncio.create_subprocess_exec("bwrap", *_BUBBLEWRAP_ISOLATION, *trial, "/bin/true")
    return await process.wait() == 0


def _machine_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _outermost(paths: list[str]) -> tuple[str, ...]:
    """Return the paths that exist, under both their given and their real names, without any that lie in another."""
    names: set[Path] = set()
    for path in paths:
        if os.path.exists(path):
            names.update([Path(path), Path(os.path.realpath(path))])
    return tuple(sorted(str(name) for name in names if names.isdisjoint(name.parents)))


def _existing(paths: Iterable[Path]) -> list[str]:
    return [str(path.resolve()) for path in paths if os.path.exists(path)]
