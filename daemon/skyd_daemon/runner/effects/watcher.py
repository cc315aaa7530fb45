"""Watches every kind of effect during one job."""

import contextlib
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..function.load import LoadedFunction
from ..values import databases
from ..values.trees import Writer
from ..wire import Message
from .access import Access
from .files import Files
from .interpreter_state import InterpreterState
from .logs import Logs
from .output import Output
from .spool import Events

_MOST_LIBRARY_WARNINGS = 5
_MOST_MESSAGES = 2000


@dataclass(frozen=True)
class Taken:
    """What was done: that which is `compared`, and `facts` for the daemon. With a `denial`, it says nothing."""

    compared: Message = field(default_factory=dict)
    facts: Message = field(default_factory=dict)
    denial: str | None = None


class Effects:
    """Unless `closely`, hooks that would slow a call are left out: on warnings, log levels, and outside access.

    `allowed` names the project's files that may be read, if not all may.
    """

    def __init__(self, target: LoadedFunction, closely: bool, allowed: Sequence[str] | None = None) -> None:
        self._state = target.state
        self._events = Events(target.folder.private)
        self._output = Output(target.folder.private)
        self._files = Files(target.folder)
        self._allowed = allowed
        self._access: Access | None = None
        self.logs = Logs(target.root, self._events)
        if closely:
            self.logs.hear_everything()
            self._state.watch_closely()
            self._access = Access(target.root, target.folder, target.readable, allowed, self._events)
        self._surroundings = InterpreterState(target.libraries)

    def close(self) -> None:
        self._output.close()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """What was said before, as while the input was built, is none of the call's doing."""
        self._output.take()
        self._events.take()
        self.logs.muted = False
        if self._access:
            self._access.is_listening = True
        try:
            yield
        finally:
            self._stop_listening()

    def _stop_listening(self) -> None:
        if self._access and self._access.is_listening:
            self._access.is_listening = False
            self._access.finish()

    def take_denial(self) -> str | None:
        """For a job that compares nothing."""
        self._stop_listening()
        return next(iter(self._events.take().get("denied", ())), None)

    def take(self, writer: Writer, is_last: bool, with_state: bool = True) -> Taken:
        """`writer` has written the call's arguments and result."""
        self._stop_listening()
        events = self._events.take()
        printed, errors = self._output.take()
        acts = self._surroundings.take() + events.get("act", [])
        state = self._state.take(is_last, set(map(id, writer.mutable))) if with_state else []
        files = self._files.take()
        connections = [*writer.connections, *(self._state.connections.values() if is_last and with_state else ())]
        committed = list(filter(None, map(databases.after_rollback, connections)))
        reads = sorted(set(events.get("read", ())))
        compared = {
            "stray reads": [each for each in reads if self._allowed is not None and each not in self._allowed],
            "acts": acts,
            "printed": printed,
            "errors": errors,
            "logged": _shortened(events.get("logged", [])),
            "warned": _shortened(events.get("warned", [])) if self._access else [],
            "state": state,
            "files": files,
            "committed": committed and Writer(0).tree(committed),
        }
        facts = {
            "reads": reads,
            "stray_reads": compared["stray reads"],
            "missing": sorted(set(events.get("missing", ()))),
            "outside": sorted(set(events.get("outside", ()))),
            "settings": sorted(set(events.get("setting", ()))),
            "library_warnings": list(dict.fromkeys(events.get("library warning", ())))[:_MOST_LIBRARY_WARNINGS],
            "muted": self.logs.muted,
            "acts": acts,
            "sets": self._state.changed_at_home,
            "changes_state": bool(state),
            "leaves_files": bool(compared["files"]),
            "writes_text": any(compared[each] for each in ("printed", "errors", "logged", "warned", "files")),
            "keeps_state": self._state.kept or (is_last and self._surroundings.has_new_names),
            "has_workers": "worker" in events,
        }
        denial = next(iter(events.get("denied", ())), None)
        return Taken({kind: each for kind, each in compared.items() if each}, facts, denial)


def no_effects(_: Writer) -> Taken:
    return Taken()


def _shortened(messages: list[list[str]]) -> list[list[str]]:
    """The last ones of a flood are hashed, without their fractions, which may be times."""
    if len(messages) <= _MOST_MESSAGES:
        return messages
    rest = sorted(re.sub(r"\d+\.\d+", "", ascii(each)) for each in messages[_MOST_MESSAGES:])
    summary = f"{len(rest):,} more, with SHA-256 {hashlib.sha256(ascii(rest).encode()).hexdigest()[:16]}"
    return [*messages[:_MOST_MESSAGES], [*messages[-1][:-1], summary]]
