"""Finds the first difference between what the original and a rewrite did on one call, and words it.

The runner reports a call as a JSON object, with a key for each kind of result or effect. Most keys are absent when
there is nothing to report. Each check here compares one kind, and `_CHECKS`, at the end, lists them in order.

`runner/effects/__init__.py` has the steps for a new kind of effect. Most checks are one call: `_printed` is the pattern
for a single value, `_logged` for a list of records, and `_files` for named things that change.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skyd_daemon.judge.worker.inputs.render import clipped
from skyd_daemon.judge.worker.tree_text import contrasting_texts, tree_text
from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.values.tolerance import FloatTolerance

Observed = dict[str, Any]
"""What one version did on one call, as the runner reported it."""

_NOTHING: Tree = ["text", "absent", "nothing"]


@dataclass(frozen=True)
class Difference:
    """What each version does, in words that follow the call in a sentence, such as "returns [1, 2]"."""

    original: str
    rewrite: str


@dataclass(frozen=True)
class _Calls:
    """The same call, as each of the two versions made it."""

    original: Observed
    rewrite: Observed
    tolerance: FloatTolerance

    def both(self, key: str, default: Any = None) -> tuple[Any, Any]:
        """Return the original's value for a key, and the rewrite's."""
        return self.original.get(key, default), self.rewrite.get(key, default)


def first_difference(original: Observed, rewrite: Observed, tolerance: FloatTolerance) -> Difference | None:
    """Return how the two differ, or None if they did the same."""
    calls = _Calls(original, rewrite, tolerance)
    for check in _CHECKS:
        difference = check(calls)
        if difference:
            return difference
    return None


# What the call reaches for.


def _stray_reads(calls: _Calls) -> Difference | None:
    """The project's files that the rewrite tried to read, though the original reads them on no input."""
    files = calls.rewrite.get("stray reads")
    if not files:
        return None
    return Difference(f"does not read {clipped(files[0])}", f"reads {clipped(files[0])}")


def _acts(calls: _Calls) -> Difference | None:
    """Programs that were run, and changes to the interpreter."""

    def describe(acts: list[str] | None) -> str:
        return clipped(f"tries to {', '.join(acts)}") if acts else "has no such side effect"

    original, rewrite = calls.both("acts")
    if original == rewrite:
        return None
    return Difference(describe(original), describe(rewrite))


# The result and the arguments.


def _raised(calls: _Calls) -> Difference | None:
    """The type of the exception. Its message may differ."""

    def describe(observed: Observed) -> str:
        if "raised" in observed:
            return clipped(f"raises {observed['raised']}: {observed['message']}".removesuffix(": "))
        return f"returns {clipped(tree_text(observed['returned']))}"

    original, rewrite = calls.both("raised")
    if original == rewrite:
        return None
    return Difference(describe(calls.original), describe(calls.rewrite))


def _arguments(calls: _Calls) -> Difference | None:
    return _in_named_trees(calls, "arguments")


def _returned(calls: _Calls) -> Difference | None:
    difference = _in_tree(calls, "returned", "returns")
    if difference is None:
        return None
    return Difference(
        _describe_returned_argument(calls.original) or difference.original,
        _describe_returned_argument(calls.rewrite) or difference.rewrite,
    )


def _describe_returned_argument(observed: Observed) -> str | None:
    """Name the argument that a call returned, if the result is an alias and just one argument has its type."""
    returned = observed["returned"]
    if not isinstance(returned, list) or returned[0] != "alias":
        return None
    type_name = returned[1]
    names = [name for name, tree in observed["arguments"].items() if isinstance(tree, list) and tree[1] == type_name]
    return f"returns {names[0]} itself, not a copy" if len(names) == 1 else None


def _loaded_relations(calls: _Calls) -> Difference | None:
    """A rewrite may load more of a returned model's relations, but not fewer than the original does on purpose."""
    original, rewrite = calls.both("loaded", {})
    for model, relations in original.items():
        for relation, keys in relations.items():
            other_keys = rewrite.get(model, {}).get(relation)
            did = f"returns {model} with its {relation} loaded"
            if other_keys is None and relation in calls.original["eager"]:
                return Difference(did, f"leaves its {relation} for the caller to query")
            if other_keys is not None and other_keys != keys:
                return Difference(clipped(f"{did} as {keys}"), clipped(f"{did} as {other_keys}"))
    return None


def _exception_attributes(calls: _Calls) -> Difference | None:
    return _in_tree(calls, "carried", f"raises {calls.original.get('raised')} with", absent=_NOTHING)


def _callbacks(calls: _Calls) -> Difference | None:
    return _in_tree(calls, "callbacks", "calls back", absent=_NOTHING)


def _held_containers(calls: _Calls) -> Difference | None:
    """Containers that were inside the arguments before the call, and that the caller may still hold."""
    return _in_named_trees(calls, "held")


def _later_steps(calls: _Calls) -> Difference | None:
    for number, (original, rewrite) in enumerate(zip(*calls.both("then", []), strict=False), 1):
        is_last = number == len(calls.original["then"])
        difference = _between_trees(
            original, rewrite, "ends with" if is_last else f"in step {number} gives", calls.tolerance
        )
        if difference:
            return difference
    return None


def _reused_result(calls: _Calls) -> Difference | None:
    def describe(is_reused: bool) -> str:
        if is_reused:
            return "returns an object that an earlier call returned too"
        return "returns a new object on each call"

    original, rewrite = calls.both("reused")
    if original == rewrite:
        return None
    return Difference(describe(original), describe(rewrite))


# Effects.


def _printed(calls: _Calls) -> Difference | None:
    return _in_tree(calls, "printed", "prints", absent="")


def _standard_error(calls: _Calls) -> Difference | None:
    return _in_tree(calls, "errors", "writes to standard error", absent="")


def _logged(calls: _Calls) -> Difference | None:
    def describe(logger: str, level: str, message: str) -> str:
        return f"logs {level} to {logger}: {message!r}"

    return _in_records(calls, "logged", describe, none="logs nothing", no_more="logs nothing more")


def _warned(calls: _Calls) -> Difference | None:
    def describe(category: str, message: str) -> str:
        return f"warns with {category}: {message!r}"

    return _in_records(calls, "warned", describe, none="gives no warning", no_more="gives no further warning")


def _variables(calls: _Calls) -> Difference | None:
    return _in_changes(calls, "state", "sets {} to")


def _files(calls: _Calls) -> Difference | None:
    return _in_changes(calls, "files", "leaves {} as")


def _mocks(calls: _Calls) -> Difference | None:
    def describe(call: Tree) -> str:
        return f"calls the mock {clipped(tree_text(call))}"

    for index, (original, rewrite) in enumerate(itertools.zip_longest(*calls.both("mocks", []))):
        if original is None or rewrite is None:
            missing = "calls no further mock" if index else "calls no mock"
            return Difference(describe(original) if original else missing, describe(rewrite) if rewrite else missing)
        difference = _between_trees(original, rewrite, "calls the mock", calls.tolerance)
        if difference:
            return difference
    return None


def _live_objects(calls: _Calls) -> Difference | None:
    """What a test had made before the call, and passed to it."""
    return _in_changes(calls, "live", "sets {} to")


def _tables(calls: _Calls) -> Difference | None:
    return _in_changes(calls, "tables", "leaves the table {} as")


def _committed(calls: _Calls) -> Difference | None:
    """What the SQLite databases would hold if their open transactions were rolled back."""
    return _in_tree(calls, "committed", "has committed")


# The ways of comparing that the checks share.


def _in_tree(calls: _Calls, key: str, verb: str, absent: Tree = None) -> Difference | None:
    """Compare a key that holds one tree. `absent` stands in for a missing key."""
    original, rewrite = calls.both(key, absent)
    return _between_trees(original, rewrite, verb, calls.tolerance)


def _in_named_trees(calls: _Calls, key: str) -> Difference | None:
    """Compare a key that holds a dict of trees, each of an object as the call left it."""
    original, rewrite = calls.both(key, {})
    for name, tree in original.items():
        difference = _between_trees(tree, rewrite.get(name), f"leaves {name} as", calls.tolerance)
        if difference:
            return difference
    return None


def _in_records(calls: _Calls, key: str, describe: Callable[..., str], none: str, no_more: str) -> Difference | None:
    """Compare a key that holds a list of records, which must match exactly. `describe` takes a record's fields."""
    for index, (original, rewrite) in enumerate(itertools.zip_longest(*calls.both(key, []))):
        if original != rewrite:
            missing = no_more if index else none
            return Difference(
                missing if original is None else clipped(describe(*original)),
                missing if rewrite is None else clipped(describe(*rewrite)),
            )
    return None


def _in_changes(calls: _Calls, key: str, verb_template: str) -> Difference | None:
    """Compare a key that holds a list of names with their new trees (see `runner.effects.changes`). Order counts."""
    original, rewrite = map(dict, calls.both(key, []))
    for name in original | rewrite:
        verb = verb_template.format(clipped(name))
        leaves_alone = f"leaves {clipped(name)} alone"
        if name not in rewrite:
            return Difference(f"{verb} {clipped(tree_text(original[name]))}", leaves_alone)
        if name not in original:
            return Difference(leaves_alone, f"{verb} {clipped(tree_text(rewrite[name]))}")
        difference = _between_trees(original[name], rewrite[name], verb, calls.tolerance)
        if difference:
            return difference
    for first, second in zip(original, rewrite, strict=True):
        if first != second:
            return Difference(clipped(f"adds {first} before {second}"), clipped(f"adds {second} before {first}"))
    return None


def _between_trees(original: Tree, rewrite: Tree, verb: str, tolerance: FloatTolerance) -> Difference | None:
    if tolerance.same(original, rewrite):
        return None
    original_text, rewrite_text = contrasting_texts(original, rewrite)
    return Difference(f"{verb} {original_text}", f"{verb} {rewrite_text}")


_CHECKS: tuple[Callable[[_Calls], Difference | None], ...] = (
    # These two come first, so that no value is shown which holds what the rewrite should not have had.
    _stray_reads,
    _acts,
    _raised,
    _later_steps,
    # The arguments come before the result, since a changed argument also renumbers the aliases in the result.
    _arguments,
    _returned,
    _loaded_relations,
    _exception_attributes,
    _callbacks,
    _held_containers,
    _reused_result,
    _printed,
    _standard_error,
    _logged,
    _warned,
    _mocks,
    _live_objects,
    _variables,
    _tables,
    _files,
    _committed,
)
