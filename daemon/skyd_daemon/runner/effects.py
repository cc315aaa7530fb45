"""Watches what a call does besides returning: to standard output, module globals, files, processes and the rest."""

import hashlib
import io
import json
import os
import sys
import types
from typing import Any

from .loading import Target
from .surroundings import Surroundings
from .trees import Writer
from .wire import Message

_SHOWN_BYTES = 2000
_LARGE_GLOBAL_CHARACTERS = 5000
_MOST_ACTS = 200
_AF_UNIX = 1
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OUTWARD_EVENTS = frozenset(
    ["socket.__new__", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "subprocess.Popen"]
    + [f"os.{name}" for name in ("system", "exec", "posix_spawn", "fork", "kill", "killpg", "putenv", "chdir")]
    + [f"os.{name}" for name in ("remove", "rmdir", "mkdir", "rename", "link", "symlink", "truncate")]
    + [f"os.{name}" for name in ("chmod", "chown", "utime")]
)


class Effects:
    """All of it together. Unless `watched`, globals and acts are left out, since watching those slows a call."""

    def __init__(self, target: Target, watched: bool = True) -> None:
        self._shared = target.shared
        self._printed = Printed()
        self._globals = Globals(target) if watched else None
        self._acts = Acts() if watched else None
        self._surroundings = Surroundings()
        self.kept = False
        """Whether any global has changed, if only one of a candidate's own."""

    def forget(self) -> None:
        """What building the input did is none of the call's doing."""
        self._printed.take()
        if self._acts:
            self._acts.take()

    def take(self, everything: bool) -> Message:
        acts = self._surroundings.take() + (self._acts.take() if self._acts else [])
        changed = self._globals.take(everything) if self._globals else {}
        self.kept = bool(changed)
        shared = {name: tree for name, tree in changed.items() if name in self._shared}
        return {"acts": acts, "printed": self._printed.take(), "globals": shared}


class Printed(io.RawIOBase):
    """Stands behind `sys.stdout`, keeping the start of what is printed and a hash of all of it."""

    def __init__(self) -> None:
        self._start = b""
        self._hash = hashlib.sha256()
        sys.stdout = self._stream = io.TextIOWrapper(io.BufferedWriter(self), "utf-8", "backslashreplace")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._start += bytes(data[: _SHOWN_BYTES - len(self._start)])
        self._hash.update(data)
        return len(data)

    def take(self) -> str:
        self._stream.flush()
        text = self._start.decode("utf-8", "replace")
        if len(self._start) == _SHOWN_BYTES:
            text += f"... (SHA-256 {self._hash.hexdigest()})"
        self._start, self._hash = b"", hashlib.sha256()
        return text


class Globals:
    """The state that a module and the target's class keep between calls."""

    def __init__(self, target: Target) -> None:
        self._owners = [target.module] if target.owner is target.module else [target.module, target.owner]
        self._large: set[str] = set()
        self._last = self._read(everything=True)
        self._large = {name for name, text in self._last.items() if len(text) > _LARGE_GLOBAL_CHARACTERS}

    def take(self, everything: bool) -> Message:
        """The trees of those that have changed. Large ones are slow to read, and wait for `everything`."""
        now = self._read(everything)
        changed = {name: json.loads(text) for name, text in now.items() if text != self._last.get(name)}
        self._last |= now
        return changed

    def _read(self, everything: bool) -> dict[str, str]:
        state = {}
        for owner in self._owners:
            for name, value in list(vars(owner).items()):
                if name.startswith("__") or (name in self._large and not everything):
                    continue
                if isinstance(value, types.FunctionType):
                    if value.__module__ == self._owners[0].__name__:
                        state[f"{name}()"] = _written((value.__dict__, value.__defaults__, value.__kwdefaults__))
                elif hasattr(type(value), "cache_info"):
                    state[f"{name}()"] = _written(value.cache_info().currsize)
                elif isinstance(value, (type, types.ModuleType)):
                    continue
                elif type(value).__module__ in ("builtins", "collections", "numpy", self._owners[0].__name__):
                    state[name] = _written(value)
        return state


def _written(value: Any) -> str:
    try:
        return json.dumps(Writer(depth=0).tree(value))
    except RecursionError:
        return "null"


class Acts:
    """What calls try to do to files, processes and the network, whether or not the sandbox lets them."""

    def __init__(self) -> None:
        self._scratch = os.getcwd()
        self._acts: list[str] = []
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.__new__" and arguments[1] == _AF_UNIX:
            return  # an event loop makes a pair of these for itself
        if (event in _OUTWARD_EVENTS or (event == "open" and arguments[2] & _WRITING)) and len(self._acts) < _MOST_ACTS:
            told = [each for each in arguments[:2] if isinstance(each, (str, bytes, list, os.PathLike))]
            self._acts.append(f"{event}({', '.join(map(repr, told))})".replace(self._scratch, "."))

    def take(self) -> list[str]:
        acts, self._acts = self._acts, []
        for folder, _, names in sorted(os.walk(self._scratch)) if acts else ():
            for path in filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names))):
                with open(path, "rb") as file:
                    digest = hashlib.sha256(file.read()).hexdigest()[:12]
                acts.append(f"leave {os.path.relpath(path, self._scratch)!r} with SHA-256 {digest}")
        return acts
