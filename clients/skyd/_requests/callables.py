"""Gets a user's scoring function to the daemon's runners as a pickle, or else calls it here when the daemon asks."""

import base64
import contextlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cloudpickle

from skyd_protocol import secrets
from skyd_protocol.methods import Returned
from skyd_protocol.records import hash_of

_LARGEST_PICKLE_BYTES = 64 << 20
_SHORTEST_SECRET = 12
_registering = threading.Lock()


class Unpicklable(Exception):
    """The message completes a sentence about the function."""


def name_of(function: Callable[..., Any]) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def identity_of(function: Callable[..., Any]) -> str:
    """For a function that has no pickle to stand for its code."""
    try:
        return hash_of(inspect.getsource(function))
    except (OSError, TypeError):
        return os.urandom(16).hex()


def pickled(function: Callable[..., Any]) -> str:
    try:
        with _by_value(function):
            data = cloudpickle.dumps(function)
    except Exception as error:
        raise Unpicklable(f"cannot be pickled ({error})") from error
    if len(data) > _LARGEST_PICKLE_BYTES:
        raise Unpicklable(f"holds {len(data) >> 20} MB, which is too much to send")
    for name, secret in secrets.among(os.environ).items():
        if len(secret) >= _SHORTEST_SECRET and os.fsencode(secret) in data:
            raise Unpicklable(f"holds the value of {name}, which must not be stored")
    return base64.b64encode(data).decode()


@contextlib.contextmanager
def _by_value(function: Callable[..., Any]) -> Iterator[None]:
    """Importing the user's own module again would lose what its globals hold by now, and run its top level."""
    module = sys.modules.get(getattr(getattr(function, "func", function), "__module__", ""))
    file = getattr(module, "__file__", None)
    is_own = file and not file.startswith((os.path.join(sys.prefix, "lib"), os.path.join(sys.base_prefix, "lib")))
    with _registering, contextlib.ExitStack() as after:
        if module and is_own and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            after.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def called(function: Callable[[Any], Any], argument: Any) -> Returned:
    try:
        value = function(argument)
        if inspect.iscoroutine(value):
            import asyncio  # slow to import, and few evaluators need it

            with ThreadPoolExecutor(1) as thread:  # this thread may be running an event loop
                value = thread.submit(asyncio.run, value).result()
        return Returned(json.dumps(value, default=_plain, skipkeys=True))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
        return Returned(error=f"raised {type(error).__name__}: {error}".encode("utf-8", "replace").decode())


def _plain(value: Any) -> Any:
    if isinstance(getattr(value, "metrics", None), Mapping):
        return {**value.metrics, "artifacts": getattr(value, "artifacts", None)}
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else float(value) if hasattr(value, "__float__") else str(value)
