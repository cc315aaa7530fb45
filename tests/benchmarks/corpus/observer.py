"""A script that runs witnesses against one version of a function, without skyd, and prints what they saw.

Besides the module's own names, a witness may use `outcome`, `calls_to` and `probe`.
"""

import ast
import asyncio
import contextlib
import enum
import inspect
import io
import itertools
import json
import math
import random
import resource
import sys
import types
from collections.abc import Iterator

MEMORY = 2 * 2**30
ITEMS = 20_000
LETTERS = "aabbcxyzABZ019   \t\n.,-_éÉßİΣ中٣²😀\x00\x1c\x85\xa0\u2003"


class Draw(random.Random):
    """Small values that often tie, with an extreme one now and then."""

    def int(self):
        if self.random() < 0.1:
            return self.choice([-1, 1]) * (2 ** self.choice([8, 31, 53, 64, 200]) + self.randint(-1, 1))
        return self.randint(-4, 9)

    def float(self):
        if self.random() < 0.05:
            return self.choice([math.nan, math.inf, -math.inf, -0.0, 1e300, 5e-324])
        return self.choice([self.randint(-3, 3) / 2, self.uniform(-100, 100)])

    def text(self):
        return "".join(self.list(lambda: self.choice(LETTERS)))

    def word(self):
        return "".join(self.choices("abAé", k=self.randint(0, 2)))

    def list(self, item, most=40):
        return [item() for _ in range(self.randint(0, self.choice([min(3, most), most // 3, most])))]


def outcome(function, *arguments, **keywords):
    """What a call returns, awaited or drained, or the type of what it raises."""
    try:
        result = function(*arguments, **keywords)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if isinstance(result, Iterator):
            return "yields", list(itertools.islice(result, ITEMS))
    except (MemoryError, TimeoutError):
        raise
    except Exception as error:  # noqa: BLE001 (any exception is an answer)
        return "raises", type(error).__name__
    return "returns", result


def calls_to(counted, function, *arguments):
    """How often a call enters `counted`: a measure of its work that needs no clock."""
    entered = []
    sys.setprofile(lambda frame, event, _: entered.append(event == "call" and frame.f_code is counted.__code__))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return sum(entered)


def described(value, seen):
    """A value as JSON, with its exact types, its order and its shared parts; it never asks the value's `__eq__`."""
    kind = type(value).__name__
    if type(value) is float:
        return value
    if value is None or isinstance(value, int | float | str | bytes | enum.Enum):
        return f"{kind} {value!r}"
    if isinstance(value, tuple):
        return [kind, *(described(each, seen) for each in value)]
    if id(value) in seen:
        return f"object {seen[id(value)][0]} again"
    # Holding the value keeps its id from being used again.
    seen[id(value)] = len(seen), value
    if isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, dict):
        parts = value.items()
    elif hasattr(value, "dtype"):
        parts = [str(value.dtype), value.shape, value.tolist()]
    elif isinstance(value, list | Iterator):
        parts = itertools.islice(value, ITEMS)
    else:
        parts = vars(value).items() if hasattr(value, "__dict__") else [repr(value)]
    return [kind, *(described(each, seen) for each in parts)]


def loaded(job):
    """The module's namespace, with the rewrite in the original's place if there is one."""
    module = sys.modules["subject"] = types.ModuleType("subject")
    names = vars(module)
    exec(job["module"], names)
    state = [name for name, value in names.items() if isinstance(value, int | list | dict | set) and name[:2] != "__"]
    owner, _, method = job["name"].rpartition(".")
    if job["rewrite"]:
        exec(job["rewrite"], names)
        if owner:
            setattr(names[owner], method, names.pop(method))

    def probe(seed):
        arguments = eval(job["probes"], names | {"draw": Draw(seed)})
        function = eval(job["name"], names)
        call = function.fget if isinstance(function, property) else function
        return outcome(call, *arguments), arguments, [names[name] for name in state]

    names.update(outcome=outcome, calls_to=calls_to, probe=probe)
    return names


def observed(witness, names):
    *statements, last = ast.parse(witness).body
    # A scope of its own, so that a witness's variables cannot replace the module's.
    scope = dict(names)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(statements, []), "<witness>", "exec"), scope)
        value = eval(compile(ast.Expression(last.value), "<witness>", "eval"), scope)
        return [described(value, {}), printed.getvalue()]


def main():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    job = json.load(sys.stdin)
    names = loaded(job)
    json.dump([observed(witness, names) for witness in job["witnesses"]], sys.stdout)


if __name__ == "__main__":
    main()
