"""Compares what the original and a candidate did, as trees (see `runner.trees`), and words the difference."""

import itertools
import json
import re
from typing import Any

from skyd_daemon.judge.worker import volatile_text
from skyd_daemon.judge.worker.inputs.render import WIDTH, clipped, label
from skyd_daemon.judge.worker.inputs.simplify import complexity
from skyd_daemon.judge.worker.tolerance import FloatTolerance, Tree
from skyd_daemon.judge.worker_api import Compare, Comparison, InputSpace, Label
from skyd_protocol.verdicts import Counterexample

Observation = dict[str, Any]

_NOTHING = ["text", "absent", "nothing"]
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


def compare(call: Compare) -> Comparison:
    """An input on which the original returns makes a more convincing counterexample than one that it refuses."""
    messages_differ = False
    order = sorted(range(len(call.recipes)), key=lambda index: complexity(call.recipes[index]))
    for index in sorted(order, key=lambda index: '"raised": ' in call.expected[index]):
        expected, seen = (_read(texts[index], call.space) for texts in (call.expected, call.seen))
        closeness = FloatTolerance.on(call.space, call.recipes[index])
        if difference := _difference(expected, seen, closeness):
            return Comparison(index, Counterexample(label(Label(call.space, call.recipes[index])), *difference))
        messages_differ |= expected.get("message") != seen.get("message")
    return Comparison(messages_differ=messages_differ)


def _read(text: str, space: InputSpace) -> Observation:
    """Without what differs between two runs of the original."""
    observation: Observation = json.loads(text)
    for kind in observation.keys() & volatile_text.TEXT_KINDS:
        messages = (
            volatile_text.masked(observation[kind], set(space.volatile_words))
            if space.volatile_words
            else observation[kind]
        )
        if space.has_workers and kind != "files":
            messages = "".join(sorted(messages.splitlines(True))) if isinstance(messages, str) else sorted(messages)
        observation[kind] = messages
    return observation


def _difference(expected: Observation, seen: Observation, closeness: FloatTolerance) -> tuple[str, str] | None:
    # These come first, so that no value is shown which holds what the rewrite should not have had.
    if strays := seen.get("stray reads"):
        return f"does not read {clipped(strays[0])}", f"reads {clipped(strays[0])}"
    if expected.get("acts") != seen.get("acts"):
        return _acts(expected.get("acts")), _acts(seen.get("acts"))
    if expected.get("raised") != seen.get("raised"):
        return _outcome(expected), _outcome(seen)
    # Arguments come before the result, since one that changed also renumbers the aliases in the result.
    for name, tree in expected["arguments"].items():
        if not closeness.same(tree, other := seen["arguments"].get(name)):
            return _contrast(f"leaves {name} as", tree, other)
    if not closeness.same(expected.get("returned"), seen.get("returned")):
        return _returns(expected, seen)
    for kind, verb in (("carried", f"raises {expected.get('raised')} with"), ("callbacks", "calls back")):
        ours, theirs = expected.get(kind, _NOTHING), seen.get(kind, _NOTHING)
        if not closeness.same(ours, theirs):
            return _contrast(verb, ours, theirs)
    for name, tree in expected.get("held", {}).items():
        if not closeness.same(tree, other := seen.get("held", {}).get(name)):
            return _contrast(f"leaves {name} as", tree, other)
    if expected.get("reused") != seen.get("reused"):
        return _reuse(expected["reused"]), _reuse(seen["reused"])
    return _in_effects(expected, seen, closeness)


def _in_effects(expected: Observation, seen: Observation, closeness: FloatTolerance) -> tuple[str, str] | None:
    for kind, verb in (("printed", "prints"), ("errors", "writes to standard error")):
        if expected.get(kind) != seen.get(kind):
            return _contrast(verb, expected.get(kind, ""), seen.get(kind, ""))
    for kind, describe in (("logged", _logs), ("warned", _warns)):
        pairs = itertools.zip_longest(expected.get(kind, ()), seen.get(kind, ()))
        for number, (ours, theirs) in enumerate(pairs):
            if ours != theirs:
                return describe(ours, number), describe(theirs, number)
    for kind, verb in (("state", "sets {} to"), ("files", "leaves {} as")):
        if difference := _in_changes(expected.get(kind, []), seen.get(kind, []), verb, closeness):
            return difference
    if not closeness.same(expected.get("committed"), seen.get("committed")):
        return _contrast("has committed", expected.get("committed"), seen.get("committed"))
    return None


def _in_changes(expected: list[Tree], seen: list[Tree], verb: str, closeness: FloatTolerance) -> tuple[str, str] | None:
    """Each is a list of names with their new values (see `runner.effects.changes`)."""
    ours, theirs = dict(expected), dict(seen)
    for name in {**ours, **theirs}:
        does = verb.format(clipped(name))
        if name not in theirs:
            return f"{does} {clipped(_text(ours[name]))}", f"leaves {clipped(name)} alone"
        if name not in ours:
            return f"leaves {clipped(name)} alone", f"{does} {clipped(_text(theirs[name]))}"
        if not closeness.same(ours[name], theirs[name]):
            return _contrast(does, ours[name], theirs[name])
    for first, second in zip(ours, theirs, strict=True):
        if first != second:
            return clipped(f"adds {first} before {second}"), clipped(f"adds {second} before {first}")
    return None


def _logs(record: list[str] | None, earlier: int) -> str:
    if record is None:
        return "logs nothing more" if earlier else "logs nothing"
    logger, level, message = record
    return clipped(f"logs {level} to {logger}: {message!r}")


def _warns(warning: list[str] | None, earlier: int) -> str:
    if warning is None:
        return "gives no further warning" if earlier else "gives no warning"
    category, message = warning
    return clipped(f"warns with {category}: {message!r}")


def _returns(expected: Observation, seen: Observation) -> tuple[str, str]:
    """The commonest alias by far is the whole of an argument, which can be named."""
    texts = list(_contrast("returns", expected["returned"], seen["returned"]))
    for side, each in enumerate((expected, seen)):
        if isinstance(tree := each["returned"], list) and tree[0] == "alias":
            names = [
                name for name, given in each["arguments"].items() if isinstance(given, list) and given[1] == tree[1]
            ]
            texts[side] = f"returns {names[0]} itself, not a copy" if len(names) == 1 else texts[side]
    return texts[0], texts[1]


def _reuse(reused: bool) -> str:
    return "returns an object that an earlier call returned too" if reused else "returns a new object on each call"


def _contrast(verb: str, ours: Tree, theirs: Tree) -> tuple[str, str]:
    """Where the two would read alike once clipped, show them from just before they part."""
    first, second = _text(ours), _text(theirs)
    if first == second:
        first, second = json.dumps(ours), json.dumps(theirs)
    parting = next(
        (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
        min(len(first), len(second)),
    )
    if parting > WIDTH - 20:
        first, second = (f"...{text[parting - 40 :]}" for text in (first, second))
    return f"{verb} {clipped(first)}", f"{verb} {clipped(second)}"


def _outcome(observation: Observation) -> str:
    if "raised" in observation:
        return clipped(f"raises {observation['raised']}: {observation['message']}".removesuffix(": "))
    return f"returns {clipped(_text(observation['returned']))}"


def _acts(acts: list[str] | None) -> str:
    return clipped(f"tries to {', '.join(acts)}") if acts else "has no such side effect"


def _text(tree: Tree) -> str:
    if not isinstance(tree, list):
        return repr(tree)
    form, kind, parts = tree
    short = kind.partition(":")[2] or kind
    if form == "alias":
        return f"<a {short} that is shared, not copied>"
    if form in ("text", "opaque"):
        return f"<raises {parts}>" if kind == "raises" else str(parts)
    if kind == "complex":
        return repr(complex(*parts))
    if kind == "pandas:Column":
        return f"{_text(parts[3])} as {parts[1]}"
    if kind == "pandas:Index":
        return _text(parts[1])
    if array := re.fullmatch(r"numpy:(\w+)\[(.+?)\]\[([\d, ]*)\](.*)", kind):
        values = ", ".join(map(_text, parts))
        return (
            f"array([{values}], {array[2]}, shape=({array[3]})){array[4]}"
            if array[1] == "ndarray"
            else f"{array[1]}({values})"
        )
    if form == "object":
        pairs = zip(parts[::2], map(_text, parts[1::2]), strict=True)
        return f"{short}({', '.join(f'{name}={value}'.removeprefix('=') for name, value in pairs)})"
    items = list(map(_text, parts))
    if form == "map":
        items = [f"{key}: {value}" for key, value in zip(items[::2], items[1::2], strict=True)]
    inside = ", ".join(items) + "," * (kind == "tuple" and len(items) == 1)
    if kind in _BRACKETS and (items or kind != "set"):
        return _BRACKETS[kind][0] + inside + _BRACKETS[kind][1]
    return f"{short}({{{inside}}})" if form == "map" else f"{short}([{inside}])"
