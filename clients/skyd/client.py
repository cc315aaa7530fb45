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

from skyd._transport.callbacks import CallbackQueue
from skyd._transport.connect import Address, connect
from skyd._transport.connection import DaemonConnection, Disconnected
from skyd_protocol import methods
from skyd_protocol.events import Event, Removed, StateChanged
from skyd_protocol.methods import Method, P, R
from skyd_protocol.records import Candidate, Summary

__all__ = ["AsyncClient", "Client", "Disconnected"]

A = ParamSpec("A")
T = TypeVar("T")

_MOST_RECONNECTS = 3


class _Remote(Generic[A, R]):
    """Makes a protocol method a method of either client.

    `params` repeats the method's record, so that a type checker knows the signature.
    """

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


class _LazyConnection:
    """A connection that is made when it is first needed, and made again once it has ended."""

    def __init__(self, address: Address, callbacks: CallbackQueue, has_connected: bool = False) -> None:
        self._address = address
        self._callbacks = callbacks
        self._has_connected = has_connected
        self._connection: DaemonConnection | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def current(self) -> DaemonConnection | None:
        """Return the connection if it is open. This never blocks."""
        if self._connection and self._connection.usable and not self._is_closed:
            return self._connection
        return None

    def connect(self, for_model: bool = False) -> DaemonConnection:
        with self._lock:
            if not self._is_closed and not self.current():
                self._connection = connect(self._address, self._callbacks, self._has_connected, for_model)
                self._has_connected = True
            if self._is_closed or not self._connection:
                self.close()  # another thread may have closed the client while this one was connecting
                raise Disconnected("This client is closed. Make another.")
            return self._connection

    def close(self) -> None:
        self._is_closed = True
        if self._connection:
            self._connection.close()


def _needs_model(params: object) -> bool:
    return isinstance(params, methods.StartParams) and bool(params.models)


class _EventCursor:
    """A reader's position in a search's events, from which it subscribes again after a lost connection."""

    def __init__(self, ref: str | None, after: int, endless: bool) -> None:
        self.params = methods.EventsParams(ref=ref, after=after)
        self.ended = False
        self._endless = endless
        self._seq_when_subscribed = 0
        self._reconnects = 0

    def note_subscription(self, summary: Summary) -> None:
        self.params = methods.EventsParams(ref=summary.ref, after=self.params.after)
        self._seq_when_subscribed = summary.seq
        self.ended = not self._endless and summary.state.settled and self.params.after >= summary.seq

    def advance(self, event: Event) -> Event:
        """Move past an event, and return it."""
        self.params = methods.EventsParams(ref=event.ref, after=event.seq)
        self._reconnects = 0
        settles = isinstance(event, StateChanged) and event.state.settled
        # A search that has been resumed has earlier endings among its events, and those do not count.
        is_last = settles and event.seq >= self._seq_when_subscribed
        self.ended = isinstance(event, Removed) or (is_last and not self._endless)
        return event

    def note_disconnection(self, error: Disconnected) -> None:
        """Count a lost connection, and raise its error if there have been too many with no event between them."""
        self._reconnects += 1
        if self._reconnects > _MOST_RECONNECTS:
            raise error


class _BaseClient:
    """What the two clients share: the protocol's methods, the connection, and the handlers of callbacks."""

    initialize = _Remote(methods.INITIALIZE, methods.InitializeParams)
    shutdown = _Remote(methods.SHUTDOWN, methods.ShutdownParams)
    listen = _Remote(methods.LISTEN, methods.ListenParams)
    discover = _Remote(methods.DISCOVER, methods.NoParams)
    start = _Remote(methods.START, methods.StartParams)
    select = _Remote(methods.SELECT, methods.RefParams)
    propose = _Remote(methods.PROPOSE, methods.RefParams)
    run = _Remote(methods.RUN, methods.RunParams)
    step = _Remote(methods.STEP, methods.RefParams)
    finish = _Remote(methods.FINISH, methods.FinishParams)
    close_search = _Remote(methods.CLOSE, methods.RefParams)
    stop = _Remote(methods.STOP, methods.RefParams)
    resume = _Remote(methods.RESUME, methods.ResumeParams)
    pause = _Remote(methods.PAUSE, methods.RefParams)
    steer = _Remote(methods.STEER, methods.SteerParams)
    remove = _Remote(methods.REMOVE, methods.RemoveParams)
    rescore = _Remote(methods.RESCORE, methods.RescoreParams)
    refusals = _Remote(methods.REFUSALS, methods.RefusalsParams)
    compare = _Remote(methods.COMPARE, methods.CompareParams)
    refs = _Remote(methods.REFS, methods.PrefixParams)
    open_search = _Remote(methods.OPEN_SEARCH, methods.RefParams)
    list_searches = _Remote(methods.LIST_SEARCHES, methods.ListParams)
    searches_on = _Remote(methods.SEARCHES_ON, methods.FileParams)
    definition = _Remote(methods.DEFINITION, methods.RefParams)
    candidates = _Remote(methods.CANDIDATES, methods.CandidatesParams)
    in_flight = _Remote(methods.IN_FLIGHT, methods.RefParams)
    history = _Remote(methods.HISTORY, methods.RefParams)
    source = _Remote(methods.SOURCE, methods.SourceParams)
    change = _Remote(methods.CHANGE, methods.ChangeParams)
    accept_edit = _Remote(methods.ACCEPT_EDIT, methods.AcceptParams)
    test_file = _Remote(methods.TEST_FILE, methods.TestFileParams)
    dismiss = _Remote(methods.DISMISS, methods.DismissParams)
    example_call = _Remote(methods.EXAMPLE_CALL, methods.FunctionParams)
    check = _Remote(methods.CHECK, methods.CheckParams)
    check_change = _Remote(methods.CHECK_CHANGE, methods.CheckChangeParams)
    profile = _Remote(methods.PROFILE, methods.ProfileParams)
    diagnose = _Remote(methods.DIAGNOSE, methods.DiagnoseParams)
    score = _Remote(methods.SCORE, methods.ScoreParams)

    def __init__(self, port: int | None = None, token: str | None = None, *, launch: bool = True) -> None:
        """Make a client of the local daemon or, given a `port` or `SKYD_PORT`, of a forwarded one.

        If no local daemon runs, one is started; without `launch`, calls raise `Disconnected` instead.
        """
        self.address = replace(Address.find(port, token), launch=launch)
        self._callbacks = CallbackQueue()
        self._connection = _LazyConnection(self.address, self._callbacks)
        weakref.finalize(self, self._connection.close)

    def answer(self, method: Method[P, R], handler: Callable[[P], R]) -> None:
        """Serve `EVALUATE`, `PICK` or `CHOOSE`, which the daemon calls on a client whose search needs them."""
        self._callbacks.handlers[method.name] = method, handler

    def on_notice(self, show: Callable[[str], object]) -> None:
        """Have `show` called, on another thread, with what a `start` or a `check_change` is waiting for."""
        self._callbacks.on_notice = show

    def close(self) -> None:
        """Close the connection, which stops any search that is tied to this client."""
        self._connection.close()

    def _connection_for_events(self) -> contextlib.closing[_LazyConnection]:
        """Return a separate connection for one stream of events, so that two streams never mix."""
        has_connected = self._connection.current() is not None
        return contextlib.closing(_LazyConnection(self.address, self._callbacks, has_connected))


class Client(_BaseClient):
    """The blocking client. It is safe to share between threads, and an interrupt withdraws the current request."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, method: Method[P, R], params: P) -> R:
        """Send a request, and return its result.

        If the connection is lost, a method that only reads is sent again. Any other raises `Disconnected`.
        """
        connection = self._connection.current() or self._connection.connect(_needs_model(params))
        try:
            with self.attending():
                return self._callbacks.wait(connection.request(method, params))
        except Disconnected:
            if not method.is_read_only:
                raise
        return self._callbacks.wait(self._connection.connect().request(method, params))

    def events(self, ref: str | None = None, after: int = 0, *, endless: bool = False) -> Generator[Event, None, None]:
        """Yield a search's events after that `seq`, each once and in order, across reconnections.

        They end when it settles, unless `endless`: a settled search may yet be resumed, or go stale.
        """
        cursor = _EventCursor(ref, after, endless)
        with self._connection_for_events() as lazy_connection:
            while not cursor.ended:
                connection = lazy_connection.connect()
                try:
                    cursor.note_subscription(self._callbacks.wait(connection.request(methods.SUBSCRIBE, cursor.params)))
                    while not cursor.ended:
                        yield cursor.advance(self._callbacks.wait(connection.next_event()))
                except Disconnected as error:
                    cursor.note_disconnection(error)

    def all_candidates(self, ref: str, holdout: bool = False) -> list[Candidate]:
        candidates: list[Candidate] = []
        while page := self.candidates(ref, offset=len(candidates), holdout=holdout):
            candidates += page
        return candidates

    def attending(self) -> AbstractContextManager[None]:
        """Within this block, the functions given to `answer` run only on threads that wait in this client's calls."""
        return self._callbacks.attending()


class AsyncClient(_BaseClient):
    """`Client` for asyncio. Cancelling a call withdraws its request. Functions given to `answer` run on a thread."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def call(self, method: Method[P, R], params: P) -> R:
        connection = await _connected(self._connection, _needs_model(params))
        try:
            return await _awaited(connection.request(method, params))
        except Disconnected:
            if not method.is_read_only:
                raise
        connection = await _connected(self._connection)
        return await _awaited(connection.request(method, params))

    async def events(
        self, ref: str | None = None, after: int = 0, *, endless: bool = False
    ) -> AsyncGenerator[Event, None]:
        cursor = _EventCursor(ref, after, endless)
        with self._connection_for_events() as lazy_connection:
            while not cursor.ended:
                connection = await _connected(lazy_connection)
                try:
                    cursor.note_subscription(await _awaited(connection.request(methods.SUBSCRIBE, cursor.params)))
                    while not cursor.ended:
                        yield cursor.advance(await _awaited(connection.next_event()))
                except Disconnected as error:
                    cursor.note_disconnection(error)

    async def all_candidates(self, ref: str, holdout: bool = False) -> list[Candidate]:
        candidates: list[Candidate] = []
        while page := await self.candidates(ref, offset=len(candidates), holdout=holdout):
            candidates += page
        return candidates


async def _connected(lazy_connection: _LazyConnection, for_model: bool = False) -> DaemonConnection:
    import asyncio  # slow to import, and the blocking client never needs it

    return lazy_connection.current() or await asyncio.to_thread(lazy_connection.connect, for_model)


async def _awaited(future: Future[T]) -> T:
    import asyncio

    return await asyncio.wrap_future(future)


def shared() -> Client:
    """Return the client that all results share, so that a script which keeps many results has only one connection."""
    return _shared(Address.find())


@functools.cache
def _shared(address: Address) -> Client:
    return Client(address.port, address.token)
