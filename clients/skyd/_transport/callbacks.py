"""Runs the functions that the daemon calls back, one at a time.

A thread that is waiting on the daemon runs them, since an evaluator may need the main thread or what the thread holds.
While none waits, a helper thread does.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import msgspec

from skyd._transport.connection import Message
from skyd_protocol.errors import MethodNotFound, SkydError
from skyd_protocol.methods import NOTICE_NOTIFICATION, Method

T = TypeVar("T")


class CallbackQueue:
    def __init__(self) -> None:
        self.handlers: dict[str, tuple[Method[Any, Any], Callable[[Any], Any]]] = {}
        self.on_notice: Callable[[str], object] | None = None
        self._changed = threading.Condition()
        self._jobs: deque[Callable[[], None]] = deque()
        self._attendants = 0
        self._busy = False

    def receive(self, request: Message, reply: Callable[[Message], None]) -> None:
        if "id" not in request:
            if request["method"] == NOTICE_NOTIFICATION and self.on_notice:
                self.on_notice(request["params"]["text"])
            return
        with self._changed:
            self._jobs.append(partial(self._answer, request, reply))
            self._summon()

    @contextlib.contextmanager
    def attending(self) -> Iterator[None]:
        """Within this block, calls are kept for the next `wait`."""
        with self._changed:
            self._attendants += 1
        try:
            yield
        finally:
            with self._changed:
                self._attendants -= 1
                self._summon()

    def wait(self, future: Future[T]) -> T:
        """An interrupt cancels the future."""
        future.add_done_callback(self._wake)
        try:
            with self.attending():
                self._work_until(future.done)
        except BaseException:
            future.cancel()
            raise
        return future.result()

    def _wake(self, _: object) -> None:
        with self._changed:
            self._changed.notify_all()

    def _summon(self) -> None:
        if self._jobs and not self._attendants:
            threading.Thread(target=self._work_until, args=[lambda: not self._jobs], daemon=True).start()
        self._changed.notify_all()

    def _work_until(self, done: Callable[[], bool]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: done() or (self._jobs and not self._busy))
                if done():
                    return
                job, self._busy = self._jobs.popleft(), True
            try:
                job()
            finally:
                self._busy = False
                self._wake(None)

    def _answer(self, request: Message, reply: Callable[[Message], None]) -> None:
        if request["method"] not in self.handlers:
            reply({"error": MethodNotFound(f"this client does not answer {request['method']}").to_wire()})
            return
        method, handler = self.handlers[request["method"]]
        try:
            reply({"result": handler(msgspec.convert(request["params"], method.params))})
        except Exception as error:  # noqa: BLE001 - the user's code
            told = f"{type(error).__name__}: {error!s:.500}".encode("utf-8", "replace").decode()
            reply({"error": SkydError(told).to_wire()})
