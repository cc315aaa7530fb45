"""Pickles a user's scoring function for the daemon's runners, or calls it in this process if it cannot be pickled."""

import base64
import contextlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import cloudpickle

from skyd._warning import warn
from skyd_protocol import secrets
from skyd_protocol.methods import Returned
from skyd_protocol.records import hash_of

_LARGEST_PICKLE_BYTES = 64 << 20
_SHORTEST_SECRET = 12
"""A shorter value could turn up in a pickle by chance."""

_cloudpickle_registry_lock = threading.Lock()


class Unpicklable(Exception):
    """A function cannot be sent as a pickle. The message completes a sentence that starts with the function's name."""


def name_of(function: Callable[..., Any]) -> str:
    inner = _without_partial(function)
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def identity_of(function: Callable[..., Any]) -> str:
    """Return a hash of a function's source, for a function that has no pickle to hash.

    Without source the identity is random, so that the function is never taken for another.
    """
    try:
        return hash_of(inspect.getsource(function))
    except (OSError, TypeError):
        return os.urandom(16).hex()


def to_pickle(function: Callable[..., Any]) -> str:
    """Return the function's pickle in base64, or raise `Unpicklable`."""
    try:
        with _pickling_module_by_value(function):
            data = cloudpickle.dumps(function)
    except Exception as error:
        raise Unpicklable(f"cannot be pickled ({error})") from error
    if len(data) > _LARGEST_PICKLE_BYTES:
        raise Unpicklable(f"holds {len(data) >> 20} MB, which is too much to send")
    for name, secret in secrets.among(os.environ).items():
        if len(secret) >= _SHORTEST_SECRET and os.fsencode(secret) in data:
            raise Unpicklable(f"holds the value of {name}, which must not be stored")
    return base64.b64encode(data).decode()


def warn_of_callback(name: str, why: str) -> None:
    warn(f"{name} {why}, so it is called in this process, where a bad candidate can crash or hang the script.")


def _without_partial(function: Callable[..., Any]) -> Any:
    return getattr(function, "func", function)


@contextlib.contextmanager
def _pickling_module_by_value(function: Callable[..., Any]) -> Iterator[None]:
    """Have cloudpickle copy the function's module, if it is the user's own, rather than refer to it by name.

    If the runner imported that module again, it would run the module's top level and lose its globals' current values.
    """
    module = sys.modules.get(getattr(_without_partial(function), "__module__", ""))
    with _cloudpickle_registry_lock, contextlib.ExitStack() as cleanup:
        if module and _is_users_own(module) and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _is_users_own(module: ModuleType) -> bool:
    file: str | None = getattr(module, "__file__", None)
    if not file:
        return False
    library_folders = (os.path.join(sys.prefix, "lib"), os.path.join(sys.base_prefix, "lib"))
    return not file.startswith(library_folders)


def call(function: Callable[[Any], Any], argument: Any) -> Returned:
    """Call a scoring function in this process, and return its result as JSON, or else what it raised."""
    try:
        value = function(argument)
        if inspect.iscoroutine(value):
            import asyncio  # slow to import, and few evaluators need it

            with ThreadPoolExecutor(1) as other_thread:  # this thread may be running an event loop
                value = other_thread.submit(asyncio.run, value).result()
        return Returned(json.dumps(plain(value)))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
        message = f"raised {type(error).__name__}: {error}"
        return Returned(error=message.encode("utf-8", "replace").decode())  # a lone surrogate could not be sent


def plain(value: Any) -> Any:
    """Convert an evaluator's result to JSON's types. An object with `metrics` becomes those, and its artifacts.

    The runner has its own copy of this, since it cannot import skyd. The two must agree, or a function would score
    differently according to whether it can be pickled.
    """
    if isinstance(getattr(value, "metrics", None), Mapping):
        value = {**value.metrics, "artifacts": getattr(value, "artifacts", None) or {}}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if value is None or isinstance(value, str | int | float):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)
