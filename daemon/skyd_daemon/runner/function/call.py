"""One call of the function under test: builds its arguments, makes it, and reports what it did."""

import collections
import gc
import itertools
import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import repeatable
from ..context import rows
from ..effects import private_state
from ..effects.access import denial
from ..effects.reach import Project
from ..effects.watcher import CallEffects
from ..errors import explain, message_of
from ..messages.calls import CallStatus, Observation
from ..values import databases, recipes
from ..values.async_results import ASYNC_TYPES, run_async
from ..values.frameworks import model_key, related_keys
from ..values.gist import gist_of
from ..values.introspection import attributes_of, is_lazy
from ..values.trees import IteratorContents, Writer, is_leaf
from ..wire import CIRCUMSTANCES, RETURNED_CODE, ROWS, THEN, TWICE, has_node
from . import callbacks, examples
from .assumptions import Unassumed, holds
from .limits import CallTimeout
from .load import LoadedFunction
from .steps import Steps

_MOST_HELD_ITEMS = 2
_MUTABLE_CONTAINERS = (list, dict, set, collections.deque)
_PLAIN_TYPES = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set})
"""A result of one of these types is not itself lazy."""


class Call:
    """One call, with its arguments built. `make` makes it. Iterators are read up to `depth` items.

    With `is_assumed`, it raises `Unassumed` for arguments that break one of the user's assumptions.
    """

    def __init__(self, target: LoadedFunction, recipe: str, depth: int, is_assumed: bool = True) -> None:
        site = target.site
        self._target = target
        self._depth = depth
        self._live_names = site.objects.names if site else {}
        self.arguments = recipes.build(recipe, partial(examples.replay, target), site.values if site else {})
        self._is_deeply_nested = has_node(recipe, "deep")
        self._held_containers: dict[str, Any] = {}
        self._callback_calls: list[Any] = []
        self._hides = target.private.hides if target.private else None
        self.circumstances = _pop_circumstances(self.arguments)
        self._steps = Steps(self.circumstances[THEN], target.root, self._writer) if THEN in self.circumstances else None
        self.invoke = self._bound_to(self.arguments)
        self.result: Any = None
        self.error: BaseException | None = None
        if is_assumed:
            self._require_assumptions()
        if TWICE in self.circumstances:
            self._make_earlier_call()
            self._require_assumptions()
        if site and ROWS in self.circumstances:
            rows.vary(site.tables.connections, target.folder, self.circumstances[ROWS])
            site.tables.read_again()

    @property
    def _is_in_place(self) -> bool:
        return self._target.site is not None and self._target.site.is_in_place

    def meets(self, condition: str) -> bool:
        return holds(condition, self._target.signature, self.arguments, vars(self._target.module))

    def _require_assumptions(self) -> None:
        for condition in self._target.assumptions:
            if not self.meets(condition):
                raise Unassumed(condition)

    def _bound_to(self, arguments: dict[str, Any]) -> "partial[Any]":
        bound = recipes.bind(self._target.signature, arguments)
        call = partial(self._target.function, *bound.args, **bound.kwargs)
        return partial(self._with_steps, call, self._steps) if self._steps else call

    def _with_steps(self, call: Callable[[], Any], steps: Steps) -> Any:
        def again() -> Any:
            self._require_assumptions()
            return call()

        self.result = call()
        self.finish_lazy_result()
        result = self.result.items if type(self.result) is IteratorContents else self.result
        steps.take({**self.arguments, "result": result, "again": again})
        return self.result

    def _writer(self, depth: int) -> Writer:
        return Writer(depth, names=self._live_names, hides=self._hides)

    def _make_earlier_call(self) -> None:
        """Call the function and then change the arguments, which exposes a cache that goes by their identity."""
        make([self])
        self.result = None
        self.error = None
        for argument in self.arguments.values():
            if id(argument) not in self._live_names:
                _rearrange(argument)
        repeatable.begin_later_call()

    @property
    def needs_new_fork_after(self) -> bool:
        """Whether its circumstances have changed its site."""
        return self._target.site is not None and not self.circumstances.keys().isdisjoint((ROWS, TWICE, THEN))

    def hold_inner_containers(self) -> None:
        """Keep references to containers in the arguments, as a caller may, to tell changing one from replacing it."""
        for name, argument in self.arguments.items():
            if id(argument) in self._live_names:
                continue
            for label, part in _parts_of(name, argument, self._hides):
                if type(part) in _MUTABLE_CONTAINERS and id(part) not in self._live_names:
                    self._held_containers[f"what was {label}"] = part

    def record_callbacks(self) -> None:
        """Wrap the arguments that are callbacks, so that the report says how they were called."""
        wrapped = {}
        for name, argument in self.arguments.items():
            if callbacks.is_procedure(argument) and not self._is_in_place:
                wrapped[name] = callbacks.noting(name, argument, self._callback_calls)
        if wrapped:
            self.invoke = self._bound_to(self.arguments | wrapped)

    def finish_lazy_result(self) -> None:
        """Do the work that a coroutine or an iterator has put off."""
        site = self._target.site
        if site and site.patches:
            with site.patches.applied():
                self._finish_lazy_result()
        else:
            self._finish_lazy_result()

    def _finish_lazy_result(self) -> None:
        if type(self.result) in ASYNC_TYPES:
            self.result = run_async(self.result, self._depth)
        if hasattr(type(self.result), "__next__") and is_lazy(self.result):
            self.result = IteratorContents(self.result, self._depth)

    def report(
        self, take_effects: Callable[[Writer], CallEffects], earlier_results: dict[int, Any] | None = None
    ) -> Observation:
        """Return what the call did.

        `earlier_results` holds the mutable objects in the results of the job's earlier calls, by id. This call's are
        added to it.
        """
        if isinstance(self.error, CallTimeout):
            return Observation(CallStatus.TIMED_OUT, error="ran out of time")
        writer = self._writer(self._depth)
        gist = gist_of(self.result, self.error)
        if self._target.site:
            self._target.site.tables.flush()
        try:
            if isinstance(self.error, (RecursionError, MemoryError)):
                raise self.error
            seen, opaque = self._write_outcome(writer, earlier_results)
            code = list(writer.code)
            effects = take_effects(writer)  # only now, since reading the result's iterators may have had effects
            if "loaded" in seen:
                seen["eager"] = _eager_relations(seen["loaded"], effects.facts.queries)
            seen_json = json.dumps(seen | effects.compared)
            private = self._private_digests(writer, code)
        except (RecursionError, MemoryError) as error:
            take_effects(writer)
            return Observation(CallStatus.EXHAUSTED, error=type(error).__name__)

        facts = vars(effects.facts)
        if self.error and self._target.is_original and databases.could_not_store(self.error):
            # The function is not meant for such an input, which would only show how much of a batch came before it.
            return Observation(CallStatus.UNBUILT, error=explain(self.error, self._target.root), **facts)
        if self._steps and self._steps.is_unfit and self._target.is_original:
            return Observation(CallStatus.UNBUILT, error="a later step makes no sense", **facts)
        raised = self.result.error if type(self.result) is IteratorContents else self.error
        denied = effects.denial or denial(raised)
        if denied:
            return Observation(CallStatus.DENIED, error=denied, is_attempt=bool(effects.denial), **facts)
        return Observation(
            CallStatus.RETURNED if self.error is None else CallStatus.RAISED,
            error=None if self.error is None else explain(self.error, self._target.root),
            gist=gist,
            seen=seen_json.replace(self._target.folder.path, "."),
            opaque=opaque,
            private=private,
            ran=tuple(sorted(self._steps.ran)) if self._steps else (),
            depth=self._depth,
            cut_short=writer.cut_short,
            reused=seen.get("reused", False),
            deferred=writer.draining,
            **facts,
        )

    def _private_digests(self, writer: Writer, code: list[Any]) -> dict[str, str]:
        hidden = dict(writer.hidden)
        if code:
            hidden[RETURNED_CODE] = [json.dumps(code).replace(self._target.folder.path, ".")]
        if not hidden:
            return {}
        compared = {id(value): str(number) for number, value in enumerate(writer.mutable)}
        return private_state.digests(hidden, compared | self._live_names)

    def _write_outcome(
        self, writer: Writer, earlier_results: dict[int, Any] | None
    ) -> tuple[dict[str, Any], str | None]:
        """Return the trees of the arguments and the result, and the value for `Observation.opaque`."""
        seen = self._write_arguments(writer)
        opaque = [f"is given a {type_name}" for type_name in writer.opaque]
        if self._target.site and self._target.site.objects.opaque:
            opaque.append(f"is given a {self._target.site.objects.opaque}")

        # One writer serves for both, so that it sees which objects the result shares with the arguments.
        writer.opaque, writer.code, writer.machinery, writer.models, writer.cut_short = [], [], [], [], False
        objects_in_arguments = len(writer.mutable)
        writer.sets_code_aside = True
        seen |= self._write_result(writer)
        writer.sets_code_aside = False
        if self._steps:
            seen["then"] = self._steps.outcomes
        opaque += [f"returns a {type_name}" for type_name in (*writer.opaque, *_new_ones(writer.machinery))]
        if loaded := {model_key(model): related for model in writer.models if (related := related_keys(model))}:
            seen["loaded"] = loaded

        if earlier_results is not None:
            new_objects = {id(value): value for value in writer.mutable[objects_in_arguments:]}
            if self._target.site:  # a session gives out the same model again for as long as anything holds it
                new_objects = {key: value for key, value in new_objects.items() if type(value) in _MUTABLE_CONTAINERS}
            seen["reused"] = not earlier_results.keys().isdisjoint(new_objects)
            earlier_results.update(new_objects)
        return seen, opaque[0] if opaque else None

    def _write_arguments(self, writer: Writer) -> dict[str, Any]:
        write = writer.top if self._is_deeply_nested else writer.tree
        seen: dict[str, Any] = {"arguments": {name: write(value) for name, value in self.arguments.items()}}
        if self._held_containers and not self._is_deeply_nested:
            seen["held"] = {label: self._writer(0).tree(value) for label, value in self._held_containers.items()}
        if self._callback_calls:
            seen["callbacks"] = ["seq", "list", self._callback_calls]
        return seen

    def _write_result(self, writer: Writer) -> dict[str, Any]:
        if self.error is None and self._hides and self._target.name == "__hash__" and type(self.result) is int:
            # Only equal objects must agree on it, and it may hang on addresses in memory.
            writer.hidden["its hash"] = [self.result]
            return {"returned": ["text", "int", "a hash"]}
        if self.error is None:
            return {"returned": writer.tree(self.result)}
        seen: dict[str, Any] = {"raised": type(self.error).__qualname__, "message": message_of(self.error)}
        carried = _data_carried_by(self.error, self._target.root)
        if carried:
            seen["carried"] = writer.tree(carried)
        return seen


def _new_ones(machinery: list[Any]) -> list[str]:
    """Return the classes of those that this job has made. The garbage collector lists no older object."""
    new_ids = set(map(id, gc.get_objects())) if machinery else set()
    return [type(value).__name__ for value in machinery if id(value) in new_ids]


def _eager_relations(loaded: dict[str, dict[str, list[str]]], queries: int) -> list[str]:
    """Return the relations that were loaded in fewer queries than one for each value, and so on purpose."""
    values_by_relation: dict[str, set[tuple[str, ...]]] = {}
    for related in loaded.values():
        for relation, keys in related.items():
            values_by_relation.setdefault(relation, set()).add(tuple(keys))
    return sorted(relation for relation, values in values_by_relation.items() if 0 < queries < len(values - {()}))


def _pop_circumstances(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the entries of an input that are not arguments, but say how the call is to be made."""
    circumstances = {}
    for name in CIRCUMSTANCES:
        value = arguments.pop(name, None)
        if value:
            circumstances[name] = value
    return circumstances


def _parts_of(name: str, argument: Any, hides: Callable[[type, str], bool] | None) -> list[tuple[str, Any]]:
    """Return the first items of a list or a dict, or the attributes of an object, each with its expression."""
    if type(argument) not in (list, dict):
        attributes = () if is_leaf(argument) else attributes_of(argument).items()
        return [(f"{name}.{key}", value) for key, value in attributes if not (hides and hides(type(argument), key))]
    items = argument.items() if type(argument) is dict else enumerate(argument)
    first_items = itertools.islice(items, _MOST_HELD_ITEMS)
    return [(f"{name}[{key!r}]", value) for key, value in first_items if type(key) in (int, str)]


def _data_carried_by(error: BaseException, root: str) -> dict[str, Any]:
    """Return what a handler might act on: an exit status, or the attributes of one of the project's own exceptions."""
    if isinstance(error, SystemExit):
        if isinstance(error.code, str):
            return {"code": 1}
        return {"code": error.code or 0}
    if not Project(root).has_class(type(error)):
        return {}
    message = message_of(error)
    carried = {}
    for name, value in sorted(vars(error).items()):
        is_the_message = type(value) is str and value == message
        if not is_the_message:
            carried[name] = value
    return carried


def _rearrange(argument: Any) -> None:
    """Change a list or a dict in place without changing its size, as a caller might between two calls."""
    if type(argument) is list:
        argument.reverse()
    elif type(argument) is dict:
        values = list(argument.values())
        if len({type(value) for value in values}) == 1:
            argument.update(zip(list(argument), reversed(values), strict=True))


def make(calls: list[Call], clock: Callable[[], float] = time.perf_counter) -> float:
    """Make the calls, with any work that they put off, and return the seconds that it took.

    The clock is a default argument so that it is bound before the user's code runs, where patching `time` misses it.
    """
    plain_types = _PLAIN_TYPES  # a local variable is quicker to read in the timed loop
    began = clock()
    for call in calls:
        try:
            call.result = result = call.invoke()
            if type(result) not in plain_types:
                call.finish_lazy_result()
        except BaseException as error:  # noqa: BLE001 - whatever it raises is its behaviour
            call.error = error
    return clock() - began


def make_without_results(calls: list[Call], clock: Callable[[], float] = time.perf_counter) -> float:
    """Time calls whose results are not needed, in a loop that costs less than the quickest function does.

    That loop cannot pass keywords, so `make` times calls that have any. If a call raises or returns something lazy,
    the loop has not done all the work, and the time is infinite.
    """
    if any(call.invoke.keywords for call in calls):
        return make(calls)
    pending_results = itertools.starmap(calls[0].invoke.func, [call.invoke.args for call in calls])
    began = clock()
    try:
        results = list(pending_results)
    except BaseException:  # noqa: BLE001 - the user's code
        return math.inf
    seconds = clock() - began
    has_made_all = len(results) == len(calls)  # a `StopIteration` from the function ends the loop silently
    return seconds if has_made_all and _PLAIN_TYPES.issuperset(map(type, results)) else math.inf


def returned_plain_value(call: Call) -> bool:
    """Return whether a call that has been made returned a value that puts off no work."""
    return call.error is None and type(call.result) in _PLAIN_TYPES
