"""Runs the watchers of every kind of effect during one job, and collects what they saw of each call."""

import contextlib
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import repeatable
from ..function.load import LoadedFunction
from ..function.overlay import changed_data_files
from ..messages.calls import EffectFacts
from ..sandbox import connections
from ..values import databases
from ..values.trees import Writer
from ..wire import NETWORK
from .access import Access
from .changes import Change
from .files import Files
from .interpreter_state import InterpreterState
from .logs import Logs
from .mocks import MockCalls
from .output import Output
from .queries import Queries
from .servers import ServerEffects, ServerWatch
from .spool import EventKind, Events

_MOST_LIBRARY_WARNINGS = 5
_MOST_MESSAGES = 2000

_EventsByKind = dict[str, list[Any]]


@dataclass(frozen=True)
class CallEffects:
    """What one call did besides returning or raising."""

    compared: dict[str, Any] = field(default_factory=dict)
    """The effects that must be the same in both versions, by kind. `judge/worker/differences.py` reads these."""
    facts: EffectFacts = field(default_factory=EffectFacts)
    denial: str | None = None
    """What it tried that cannot be judged, as words that follow "it tries to". Its outcome then does not count."""


class Effects:
    """Watches the calls of one job. Make each call within `listening`, and then `take` its effects.

    Without `closely`, the hooks that would slow a call are left out: those on warnings, log levels and outside access.
    `allowed_reads` names the project's files that a call may read. If it is None, a call may read any.
    """

    def __init__(self, target: LoadedFunction, closely: bool, allowed_reads: Sequence[str] | None = None) -> None:
        self._allowed_reads = allowed_reads
        self._changed_data_files = changed_data_files(target.request)
        self._state = target.state
        self._site = target.site
        self._private = target.private
        self._events = Events(target.folder.private)
        self._output = Output(target.folder.private)
        self._files = Files(target.folder)
        self.logs = Logs(target.root, self._events)
        self._mocks = MockCalls(target.site.objects.names if target.site else {}, at_once=closely)
        self._access: Access | None = None
        self._queries: Queries | None = None
        self._may_use_servers = bool(target.site and target.site.is_in_place)
        self._servers: ServerWatch | None = None
        if closely:
            self.logs.hear_everything()
            self._state.watch_closely()
            self._queries = Queries(target.site.tables.connections if target.site else target.connections)
            self._access = Access(target.root, target.folder, target.request.readable, allowed_reads, self._events)
            self._access.real_root = target.request.real_path_of(target.root)
            self._access.allows_network = self._may_use_servers
        # This comes last, so that it does not take the hooks above for a call's changes to the interpreter.
        self._interpreter = InterpreterState(target.libraries)

    @property
    def queries(self) -> int:
        """How many statements the present call has sent to SQLite so far."""
        return self._queries.count if self._queries else 0

    def close(self) -> None:
        self._output.close()
        self._mocks.close()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Watch a call. Earlier output and events, such as those from building its arguments, are dropped."""
        if self._access and self._may_use_servers:
            self._servers = ServerWatch()
        self._output.take()
        self._events.take()
        self.logs.muted = False
        self._mocks.clear()
        if self._queries:
            self._queries.reset()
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
        """Return only the call's `CallEffects.denial`, for a job that compares nothing."""
        self._stop_listening()
        return self._denial_in(self._events.take())

    def take(self, writer: Writer, is_last: bool, with_state: bool = True) -> CallEffects:
        """Return the effects of a call, whose arguments and result `writer` has written.

        After the job's last call, more of the project's state is read than after the others.
        """
        self._stop_listening()
        uses_clock = repeatable.was_used()
        servers = self._servers.take() if self._servers else ServerEffects()
        queries = servers.queries + self.queries
        has_called_mocks = self._mocks.has_uses
        mock_calls = self._mocks.take()
        events = self._events.take()
        printed, printed_errors = self._output.take()
        logged = _shortened(events.get(EventKind.LOGGED, []))
        warned = _shortened(events.get(EventKind.WARNED, [])) if self._access else []
        acts = [str(change) for change in self._interpreter.take()] + events.get(EventKind.ACT, [])
        state_changes = self._state.take(is_last, set(map(id, writer.mutable))) if with_state else []
        files = self._files.take()
        live_changes, is_disturbed = self._site.objects.take(writer) if self._site else ([], False)
        live_changes += self._site.services.take() if self._site else []
        may_have_written = bool(self._queries and self._queries.has_sent_others)
        tables = self._site.tables.take(may_have_written, on_servers=servers.tables) if self._site else []
        databases_in_use = list(writer.connections)
        if is_last and with_state and not self._site:  # there, `tables` says what is committed
            databases_in_use += self._state.connections.values()
        reads = _distinct(events, EventKind.READ)
        stray_reads = [path for path in reads if self._allowed_reads is not None and path not in self._allowed_reads]
        library_warnings = tuple(dict.fromkeys(events.get(EventKind.LIBRARY_WARNING, [])))

        def public(changes: list[Change]) -> list[Change]:
            return self._private.split(changes, writer.hidden) if self._private else changes

        compared = {
            "stray reads": stray_reads,
            "acts": acts,
            "printed": printed,
            "errors": printed_errors,
            "logged": logged,
            "warned": warned,
            "state": public(state_changes),
            "files": files,
            "mocks": mock_calls,
            "live": public(live_changes),
            "tables": tables,
            "committed": _committed_data(databases_in_use),
        }
        facts = EffectFacts(
            acts=tuple(acts),
            sets=tuple(self._state.changed_at_home),
            reads=reads,
            stray_reads=tuple(stray_reads),
            missing=_distinct(events, EventKind.MISSING),
            writes_project=EventKind.WRITES_PROJECT in events,
            outside=_distinct(events, EventKind.OUTSIDE),
            settings=_distinct(events, EventKind.SETTING),
            library_warnings=library_warnings[:_MOST_LIBRARY_WARNINGS],
            muted=self.logs.muted,
            changes_state=bool(state_changes),
            keeps_state=self._state.kept or (is_last and self._interpreter.has_new_names),
            keeps_results=self._state.kept_results or (is_last and self._interpreter.has_new_names),
            leaves_files=bool(files),
            writes_text=bool(printed or printed_errors or logged or warned or files),
            uses_clock=uses_clock,
            queries=queries,
            requests=servers.requests,
            unseen=servers.opaque,
            disturbs=bool(
                self._site
                and (is_disturbed or live_changes or has_called_mocks or tables or files or state_changes or acts)
            ),
            has_workers=EventKind.THREAD_OR_FORK in events,
        )
        return CallEffects({kind: value for kind, value in compared.items() if value}, facts, self._denial_in(events))

    def _denial_in(self, events: _EventsByKind) -> str | None:
        if EventKind.DENIED in events:
            return str(events[EventKind.DENIED][0])
        if connections.has_used_cut_connection():
            return NETWORK
        for path in events.get(EventKind.READ, []):
            if path in self._changed_data_files:
                return f"read {path}, whose new contents are not in place"
        return None


_NO_EFFECTS = CallEffects()


def no_effects(_: Writer) -> CallEffects:
    """Stands in for `Effects.take`, for a call whose effects are not wanted."""
    return _NO_EFFECTS


def _distinct(events: _EventsByKind, kind: EventKind) -> tuple[str, ...]:
    return tuple(sorted(set(events.get(kind, []))))


def _committed_data(in_use: list[Any]) -> Any:
    """Return the tree of what these databases would hold after a rollback, or None if there is nothing to tell."""
    contents = [databases.after_rollback(connection) for connection in in_use]
    contents = [content for content in contents if content]
    return Writer(0).tree(contents) if contents else None


def _shortened(messages: list[list[str]]) -> list[list[str]]:
    """Replace the end of a flood of messages with a hash. It ignores decimal fractions, which may be durations."""
    if len(messages) <= _MOST_MESSAGES:
        return messages
    rest = sorted(re.sub(r"\d+\.\d+", "", ascii(message)) for message in messages[_MOST_MESSAGES:])
    digest = hashlib.sha256(ascii(rest).encode()).hexdigest()[:16]
    origin_of_last = messages[-1][:-1]  # a message's text is its last part
    return [*messages[:_MOST_MESSAGES], [*origin_of_last, f"{len(rest):,} more, with SHA-256 {digest}"]]
