"""The code that every exported test starts with: it makes one call, and compares that with what was pinned.

How a value is written down, when two are the same, and which events are side effects are not decided here. Those are
the judge's own modules, which `judge/worker/bundle.py` copies into the test together with this one.

A test compares less than the judge does. It covers the result or the type of the exception, the arguments afterwards,
the variables that the original sets, and standard output.
"""

import contextlib
import copy
import io
import os
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..effects.audit_events import CHANGED_PATH_ARGUMENTS, NETWORK_EVENTS, PROGRAM_EVENTS, SIGNAL_EVENTS, WRITE_FLAGS
from ..values.async_results import ASYNC_TYPES, run_async
from ..values.formats import Tree
from ..values.introspection import is_lazy
from ..values.tolerance import FloatTolerance
from ..values.trees import IteratorContents, Writer

Behaviour = dict[str, Tree]
"""What a call did, under keys such as "returns", "prints" and "leaves xs"."""

# An iterator may be endless. A case with this many items is too long to be pinned, so the limit hides no difference.
_ITERATOR_DEPTH = 2000

# The judge leaves these to its sandbox, which a test lacks.
_SANDBOXED_EVENTS = {"os.chdir", "os.chflags", "os.fork", "os.forkpty", "socket.sendmsg", "socket.sendto"}
_REFUSED_EVENTS = {*CHANGED_PATH_ARGUMENTS, *NETWORK_EVENTS, *PROGRAM_EVENTS, *SIGNAL_EVENTS, *_SANDBOXED_EVENTS}
_REFUSED_EVENTS.remove("socket.__new__")  # an event loop needs a pair of sockets, which leads nowhere


class SideEffectGuard:
    """Keeps a call from changing files, starting processes or using the network. Its inputs are made up, after all."""

    def __init__(self) -> None:
        self.refused: list[str] = []
        """The events that it refused during the latest call."""
        self._is_active = False

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        self.refused = []
        self._is_active = True
        try:
            yield
        finally:
            self._is_active = False

    def on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_active:
            return
        opens_for_writing = event == "open" and arguments[2] & WRITE_FLAGS and arguments[0] != os.devnull
        if opens_for_writing or event in _REFUSED_EVENTS:
            self.refused.append(event)
            raise PermissionError(f"{event} is not allowed in this test")


GUARD = SideEffectGuard()


def instance(kind: type, /, **attributes: Any) -> Any:
    """Return an object with these attributes, made without its constructor."""
    made: Any = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made


def behaviour_to_pin(
    function: Callable[..., Any], arguments: dict[str, Any], state: dict[str, Any]
) -> Behaviour | None:
    """Make a call, and return what it did, less the arguments that it left alone.

    Return None if the guard refused it anything, since what it did then is not its own behaviour.
    `state` maps the name of each variable that it may set to the module or class that holds the variable.
    """
    untouched = _argument_trees(arguments, Writer(0))
    found = _observe_call(function, arguments, state)
    if GUARD.refused:
        return None
    # Unlike `==`, a repr tells 1 from 1.0.
    return {key: tree for key, tree in found.items() if key not in untouched or repr(tree) != repr(untouched[key])}


def differences_from(
    pinned: Behaviour,
    function: Callable[..., Any],
    arguments: dict[str, Any],
    state: dict[str, Any],
    tolerance: FloatTolerance,
) -> list[str]:
    """Make a call, and return a line for each way in which it differs from what was pinned."""
    expected = _argument_trees(arguments, Writer(0)) | pinned
    found = _observe_call(function, arguments, state)
    lines = []
    for key in found | expected:
        if key not in expected:
            lines.append(f"now {key} {found[key]!r}")
        elif key not in found:
            lines.append(f"no longer {key} {expected[key]!r}")
        elif not tolerance.same(expected[key], found[key]):
            lines.append(f"{key} {found[key]!r} instead of {expected[key]!r}")
    return lines


def _observe_call(function: Callable[..., Any], arguments: dict[str, Any], state: dict[str, Any]) -> Behaviour:
    random.seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)
    printed = io.StringIO()
    # Writing a tree reads iterators, which runs more of the function's code. So that is guarded too.
    with _state_restored(state), GUARD.active(), contextlib.redirect_stdout(printed):
        behaviour = _call_and_write(function, arguments)
        for name, holder in state.items():
            behaviour[f"sets {name}"] = Writer(0).tree(getattr(holder, name))
    if printed.getvalue():
        behaviour["prints"] = printed.getvalue()
    return behaviour


def _call_and_write(function: Callable[..., Any], arguments: dict[str, Any]) -> Behaviour:
    """One writer takes the arguments and then the result, so that the trees show which objects they share."""
    writer = Writer(_ITERATOR_DEPTH)
    try:
        result = function(**arguments)
        if type(result) in ASYNC_TYPES:
            result = run_async(result, _ITERATOR_DEPTH)
        if is_lazy(result):
            result = IteratorContents(result, _ITERATOR_DEPTH)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it raises is its behaviour
        return {**_argument_trees(arguments, writer), "raises": type(error).__qualname__}
    return {**_argument_trees(arguments, writer), "returns": writer.tree(result)}


def _argument_trees(arguments: dict[str, Any], writer: Writer) -> Behaviour:
    return {f"leaves {name}": writer.tree(value) for name, value in arguments.items()}


@contextlib.contextmanager
def _state_restored(state: dict[str, Any]) -> Iterator[None]:
    """Let a call work on copies of the variables, so that no case depends on an earlier one."""
    saved = {name: getattr(holder, name, None) for name, holder in state.items()}
    for name, holder in state.items():
        setattr(holder, name, copy.deepcopy(saved[name]))
    try:
        yield
    finally:
        for name, holder in state.items():
            setattr(holder, name, saved[name])
