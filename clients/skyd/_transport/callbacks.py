"""Runs the functions that the daemon calls back, one at a time.

They run on a thread that is waiting for the daemon, since an evaluator may need the main thread, or a lock that the
waiting thread holds. If no thread is waiting, a background thread runs them.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import msgspec

from skyd._transport.connection import Message, Reply
from skyd_protocol.errors import MethodNotFound, SkydError
from skyd_protocol.methods import NOTICE_NOTIFICATION, Method

T = TypeVar("T")

_LONGEST_ERROR = 500


class CallbackQueue:
    """The daemon's requests that wait for an answer, and the handlers that answer them."""

    def __init__(self) -> None:
        self.handlers: dict[str, tuple[Method[Any, Any], Callable[[Any], Any]]] = {}
        self.on_notice: Callable[[str], object] | None = None
        self._changed = threading.Condition()
        self._jobs: deque[Callable[[], None]] = deque()
        self._attending_threads = 0
        self._is_job_running = False

    def receive(self, message: Message, reply: Reply) -> None:
        """Queue a request from the daemon. A notice is passed on at once."""
        is_notification = "id" not in message
        if is_notification:
            if message["method"] == NOTICE_NOTIFICATION and self.on_notice:
                self.on_notice(message["params"]["text"])
            return
        with self._changed:
            self._jobs.append(partial(self._answer, message, reply))
            self._dispatch()

    @contextlib.contextmanager
    def attending(self) -> Iterator[None]:
        """Within this block, no background thread is started. Requests stay queued until the next `wait`."""
        with self._changed:
            self._attending_threads += 1
        try:
            yield
        finally:
            with self._changed:
                self._attending_threads -= 1
                self._dispatch()

    def wait(self, future: Future[T]) -> T:
        """Answer requests until the future is done, and return its result. An interrupt cancels the future."""
        future.add_done_callback(lambda _: self._wake_waiters())
        try:
            with self.attending():
                self._run_jobs_until(future.done)
        except BaseException:
            future.cancel()
            raise
        return future.result()

    def _wake_waiters(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _dispatch(self) -> None:
        """See that some thread will run the queued jobs. The caller holds the condition's lock."""
        if self._jobs and not self._attending_threads:
            threading.Thread(target=self._run_jobs_until, args=[lambda: not self._jobs], daemon=True).start()
        self._changed.notify_all()

    def _run_jobs_until(self, is_done: Callable[[], bool]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: is_done() or (self._jobs and not self._is_job_running))
                if is_done():
                    return
                job = self._jobs.popleft()
                self._is_job_running = True
            try:
                job()
            finally:
                self._is_job_running = False
                self._wake_waiters()

    def _answer(self, request: Message, reply: Reply) -> None:
        if request["method"] not in self.handlers:
            reply({"error": MethodNotFound(f"this client does not answer {request['method']}").to_wire()})
            return
        method, handler = self.handlers[request["method"]]
        try:
            reply({"result": handler(msgspec.convert(request["params"], method.params))})
        except Exception as error:  # noqa: BLE001 - the user's code
            message = f"{type(error).__name__}: {str(error)[:_LONGEST_ERROR]}"
            message = message.encode("utf-8", "replace").decode()  # a lone surrogate could not be sent
            reply({"error": SkydError(message).to_wire()})
