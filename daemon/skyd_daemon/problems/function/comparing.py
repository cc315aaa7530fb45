"""Compares what the original and a candidate did, as trees (see `runner.trees`), and words the difference."""

import json
import math
from typing import Any

from skyd_daemon.problems.function.calls import Compare, Comparison, Label
from skyd_daemon.problems.function.inputs.labels import WIDTH, clipped, label
from skyd_protocol.verdicts import FLOAT_TOLERANCE, Counterexample

Tree = Any
Observation = dict[str, Any]

_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


def compare(call: Compare) -> Comparison:
    unequal = [index for index, pair in enumerate(zip(call.expected, call.seen, strict=True)) if pair[0] != pair[1]]
    messages_differ = False
    for index in sorted(unequal, key=lambda index: (len(call.recipes[index]), call.recipes[index])):
        expected, seen = json.loads(call.expected[index]), json.loads(call.seen[index])
        if difference := _difference(expected, seen):
            return Comparison(index, Counterexample(label(Label(call.domain, call.recipes[index])), *difference))
        messages_differ |= expected.get("message") != seen.get("message")
    return Comparison(messages_differ=messages_differ)


def _difference(expected: Observation, seen: Observation) -> tuple[str, str] | None:
    if expected.get("raised") != seen.get("raised"):
        return _outcome(expected), _outcome(seen)
    # Arguments come before the result, since one that changed also renumbers the aliases in the result.
    for name, tree in expected["arguments"].items():
        if not _same(tree, other := seen["arguments"].get(name)):
            return _contrast(f"leaves {name} as", tree, other)
    if not _same(expected.get("returned"), seen.get("returned")):
        return _contrast("returns", expected["returned"], seen["returned"])
    if expected["printed"] != seen["printed"]:
        return _contrast("prints", expected["printed"], seen["printed"])
    for name in sorted({*expected.get("globals", ()), *seen.get("globals", ())}):
        ours, theirs = expected["globals"], seen["globals"]
        if name not in ours or name not in theirs or not _same(ours[name], theirs[name]):
            return _global(name, ours), _global(name, theirs)
    if expected.get("acts") != seen.get("acts"):
        return _acts(expected["acts"]), _acts(seen["acts"])
    return None


def _same(ours: Tree, theirs: Tree) -> bool:
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, float):
        return math.isclose(ours, theirs, rel_tol=FLOAT_TOLERANCE) or (math.isnan(ours) and math.isnan(theirs))
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    return bool(ours == theirs)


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


def _global(name: str, changed: dict[str, Tree]) -> str:
    return f"sets {name} to {clipped(_text(changed[name]))}" if name in changed else f"leaves {name} alone"


def _acts(acts: list[str]) -> str:
    return clipped(f"tries to {', '.join(acts)}") if acts else "touches no file or process"


def _text(tree: Tree) -> str:
    if not isinstance(tree, list):
        return repr(tree)
    form, kind, parts = tree
    short = kind.rpartition(":")[2]
    if form == "alias":
        return f"<the very same {short} as before, not a copy>"
    if form in ("text", "opaque"):
        return f"<raises {parts}>" if kind == "raises" else str(parts)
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
