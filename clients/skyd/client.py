"""Typed clients for the whole protocol, one blocking and one for asyncio.

Each method takes the fields of its record in `skyd_protocol.methods`, and raises from `skyd_protocol.errors`.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

from skyd._transport import connect as _dialling
from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connection import DaemonConnection, Disconnected
from skyd_protocol import methods as m
from skyd_protocol.events import Event, Removed, StateChanged
from skyd_protocol.methods import Method, P, R
from skyd_protocol.records import Candidate, Summary

__all__ = ["AsyncClient", "Client", "Disconnected"]

A = ParamSpec("A")
T = TypeVar("T")

_MOST_RECONNECTS = 3


class _Remote(Generic[A, R]):
    """A protocol method as a method of either client. `params` is given again for its signature's sake."""

    def __init__(self, method: Method[P, R], params: Callable[A, P]) -> None:
        self._method: Method[Any, R] = method
        self._params: Callable[A, Any] = params

    @overload
    def __get__(self, client: "Client", _: type) -> Callable[A, R]: ...
    @overload
    def __get__(self, client: "AsyncClient", _: type) -> Callable[A, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Any, _: type) -> Any:
        def bound(*args: A.args, **kwargs: A.kwargs) -> Any:
            return client.call(self._method, self._params(*args, **kwargs))

        bound.__name__, bound.__doc__ = self._method.name, self._method.summary
        return bound


class _Line:
    """A connection that is made when it is needed, and made again once it has ended."""

    def __init__(self, address: _dialling.Address, desk: CallbackQueue, again: bool = False) -> None:
        self._address = address
        self._desk = desk
        self._again = again
        self._connection: DaemonConnection | None = None
        self._closed = False
        self._lock = threading.Lock()

    def current(self) -> DaemonConnection | None:
        return self._connection if self._connection and self._connection.usable and not self._closed else None

    def connect(self) -> DaemonConnection:
        with self._lock:
            if not (self.current() or self._closed):
                self._connection, self._again = _dialling.connect(self._address, self._desk, self._again), True
            if self._closed or not self._connection:
                self.close()
                raise Disconnected("This client is closed. Make another.")
            return self._connection

    def close(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.close()


class _Cursor:
    """Where a reader of events has got to. An ending from before a resume is not the end."""

    def __init__(self, ref: str | None, after: int, endless: bool) -> None:
        self.ended = False
        self._endless = endless
        self.params = m.EventsParams(ref=ref, after=after)
        self._known = 0
        self._reconnects = 0

    def subscribed(self, summary: Summary) -> None:
        self.params = m.EventsParams(ref=summary.ref, after=self.params.after)
        self._known = summary.seq
        self.ended = not self._endless and summary.state.settled and self.params.after >= summary.seq

    def passed(self, event: Event) -> Event:
        self.params, self._reconnects = m.EventsParams(ref=event.ref, after=event.seq), 0
        settles = isinstance(event, StateChanged) and event.state.settled
        self.ended = isinstance(event, Removed) or (not self._endless and settles and event.seq >= self._known)
        return event

    def lost(self, error: Disconnected) -> None:
        self._reconnects += 1
        if self._reconnects > _MOST_RECONNECTS:
            raise error


class _Methods:
    initialize = _Remote(m.INITIALIZE, m.InitializeParams)
    shutdown = _Remote(m.SHUTDOWN, m.ShutdownParams)
    listen = _Remote(m.LISTEN, m.ListenParams)
    discover = _Remote(m.DISCOVER, m.NoParams)
    start = _Remote(m.START, m.StartParams)
    select = _Remote(m.SELECT, m.RefParams)
    propose = _Remote(m.PROPOSE, m.RefParams)
    run = _Remote(m.RUN, m.RunParams)
    step = _Remote(m.STEP, m.RefParams)
    finish = _Remote(m.FINISH, m.FinishParams)
    close_search = _Remote(m.CLOSE, m.RefParams)
    stop = _Remote(m.STOP, m.RefParams)
    resume = _Remote(m.RESUME, m.ResumeParams)
    pause = _Remote(m.PAUSE, m.RefParams)
    steer = _Remote(m.STEER, m.SteerParams)
    remove = _Remote(m.REMOVE, m.RemoveParams)
    refs = _Remote(m.REFS, m.PrefixParams)
    open_search = _Remote(m.OPEN_SEARCH, m.RefParams)
    list_searches = _Remote(m.LIST_SEARCHES, m.ListParams)
    searches_on = _Remote(m.SEARCHES_ON, m.FileParams)
    definition = _Remote(m.DEFINITION, m.RefParams)
    candidates = _Remote(m.CANDIDATES, m.CandidatesParams)
    in_flight = _Remote(m.IN_FLIGHT, m.RefParams)
    history = _Remote(m.HISTORY, m.RefParams)
    source = _Remote(m.SOURCE, m.SourceParams)
    change = _Remote(m.CHANGE, m.ChangeParams)
    accept_edit = _Remote(m.ACCEPT_EDIT, m.AcceptParams)
    dismiss = _Remote(m.DISMISS, m.DismissParams)
    example_call = _Remote(m.EXAMPLE_CALL, m.FunctionParams)
    check = _Remote(m.CHECK, m.CheckParams)
    diagnose = _Remote(m.DIAGNOSE, m.DiagnoseParams)
    score = _Remote(m.SCORE, m.ScoreParams)

    def __init__(self, port: int | None = None, token: str | None = None, *, launch: bool = True) -> None:
        """Talks to the local daemon or, given a `port` or `SKYD_PORT`, to a forwarded one.

        If no local daemon runs, one is started; without `launch`, calls raise `Disconnected` instead.
        """
        self.address = replace(_dialling.Address.find(port, token), launch=launch)
        self._desk = CallbackQueue()
        self._line = _Line(self.address, self._desk)
        weakref.finalize(self, self._line.close)

    def answer(self, method: Method[P, R], handler: Callable[[P], R]) -> None:
        """Serve `EVALUATE` or `CHOOSE`, which the daemon calls on a client whose search needs them."""
        self._desk.handlers[method.name] = method, handler

    def on_notice(self, show: Callable[[str], object]) -> None:
        """Hear, on another thread, what a `start` is waiting for, such as a provider that is overloaded."""
        self._desk.on_notice = show

    def close(self) -> None:
        """Hang up, which stops any search that is tied to this client."""
        self._line.close()

    def _side_line(self) -> contextlib.closing[_Line]:
        return contextlib.closing(_Line(self.address, self._desk, again=self._line.current() is not None))


class Client(_Methods):
    """Safe to share between threads. An interrupt withdraws the request in hand."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, method: Method[P, R], params: P) -> R:
        """If the connection is lost, a method that only reads is sent again. Any other raises `Disconnected`."""
        connection = self._line.current() or self._line.connect()
        try:
            with self.attending():
                return self._desk.wait(connection.request(method, params))
        except Disconnected:
            if not method.is_read_only:
                raise
        return self._desk.wait(self._line.connect().request(method, params))

    def events(self, ref: str | None = None, after: int = 0, *, endless: bool = False) -> Generator[Event, None, None]:
        """A search's events after that `seq`, each once and in order, across reconnections.

        They end when it settles, unless `endless`: a settled search may yet be resumed, or go stale.
        """
        cursor = _Cursor(ref, after, endless)
        with self._side_line() as line:
            while not cursor.ended:
                connection = line.connect()
                try:
                    cursor.subscribed(self._desk.wait(connection.request(m.SUBSCRIBE, cursor.params)))
                    while not cursor.ended:
                        yield cursor.passed(self._desk.wait(connection.next_event()))
                except Disconnected as error:
                    cursor.lost(error)

    def all_candidates(self, ref: str, holdout: bool = False) -> list[Candidate]:
        found: list[Candidate] = []
        while page := self.candidates(ref, offset=len(found), holdout=holdout):
            found += page
        return found

    def attending(self) -> AbstractContextManager[None]:
        """Within this block, the functions given to `answer` run only on threads that wait in this client's calls."""
        return self._desk.attending()


class AsyncClient(_Methods):
    """`Client` for asyncio. Cancelling a call withdraws its request. Functions given to `answer` run on a thread."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def call(self, method: Method[P, R], params: P) -> R:
        connection = await _connected(self._line)
        try:
            return await _awaited(connection.request(method, params))
        except Disconnected:
            if not method.is_read_only:
                raise
        return await _awaited((await _connected(self._line)).request(method, params))

    async def events(
        self, ref: str | None = None, after: int = 0, *, endless: bool = False
    ) -> AsyncGenerator[Event, None]:
        cursor = _Cursor(ref, after, endless)
        with self._side_line() as line:
            while not cursor.ended:
                connection = await _connected(line)
                try:
                    cursor.subscribed(await _awaited(connection.request(m.SUBSCRIBE, cursor.params)))
                    while not cursor.ended:
                        yield cursor.passed(await _awaited(connection.next_event()))
                except Disconnected as error:
                    cursor.lost(error)

    async def all_candidates(self, ref: str, holdout: bool = False) -> list[Candidate]:
        found: list[Candidate] = []
        while page := await self.candidates(ref, offset=len(found), holdout=holdout):
            found += page
        return found


async def _connected(line: _Line) -> DaemonConnection:
    import asyncio  # slow to import, and the blocking client never needs it

    return line.current() or await asyncio.to_thread(line.connect)


async def _awaited(future: Future[T]) -> T:
    import asyncio

    return await asyncio.wrap_future(future)


def reader() -> Client:
    """The client that all results share, so that keeping many of them keeps one connection."""
    return _reader(_dialling.Address.find())


@functools.cache
def _reader(address: _dialling.Address) -> Client:
    return Client(address.port, address.token)
