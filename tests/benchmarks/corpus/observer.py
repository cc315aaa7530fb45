"""A script that runs witnesses against one version of a function, without skyd, and prints what they saw.

Besides the module's own names, a witness may use `outcome`, `calls_to` and `probe`. Each runs in an empty folder. What
it sees is its value, what it prints, logs and warns, the files that it leaves, and the project's files read so far.
"""

import ast
import asyncio
import contextlib
import enum
import importlib
import inspect
import io
import itertools
import json
import logging
import math
import os
import random
import resource
import sqlite3
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path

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

    def anything(self):
        plain = [None, True, self.int(), self.float(), self.word()]
        return self.choice([*plain, self.sample(plain, 2), (self.word(), []), {self.word(): self.int()}, {self.int()}])


class Log(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        # asyncio names its selector whenever a loop starts.
        if record.name != "asyncio":
            self.lines.append([record.name, record.levelname, record.getMessage()])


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
    elif isinstance(value, sqlite3.Connection):
        parts = [value.in_transaction, *value.iterdump()]
    elif kind == "DataFrame":
        parts = [value.index, *((label, column.to_numpy(), str(column.dtype)) for label, column in value.items())]
    elif hasattr(value, "dtype"):
        parts = [str(value.dtype), value.shape, value.tolist()]
    elif isinstance(value, list | deque | Iterator):
        parts = itertools.islice(value, ITEMS)
    else:
        parts = vars(value).items() if hasattr(value, "__dict__") else [repr(value)]
    return [kind, *(described(each, seen) for each in parts)]


def contents(path):
    """A database's schema and committed rows, or any other file's bytes."""
    data = path.read_bytes()
    if not data.startswith(b"SQLite format 3\0"):
        return data.hex()
    with contextlib.closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def watch_reads(project):
    """A set that gains each file of the project, other than a module, that is opened from now on."""
    opened = set()

    def note(event, arguments):
        if event == "open" and not isinstance(arguments[0], int):
            path = Path(os.fsdecode(arguments[0])).absolute()
            if path.is_relative_to(project) and path.suffix not in (".py", ".pyc"):
                opened.add(str(path.relative_to(project)))

    sys.addaudithook(note)
    return opened


def loaded(job):
    """The module's namespace, with the rewrite in the original's place if there is one."""
    sys.path.insert(0, job["project"])
    names = vars(importlib.import_module(job["module"]))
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
        return outcome(call, *arguments), arguments, [names[name] for name in state], eval(job["state"], names)

    names.update(outcome=outcome, calls_to=calls_to, probe=probe)
    return names


def observed(witness, names, opened):
    *statements, last = ast.parse(witness).body
    # A scope of its own, so that a witness's variables cannot replace the module's.
    scope = dict(names)
    log = Log()
    logging.basicConfig(level=logging.DEBUG, handlers=[log], force=True)
    with (
        contextlib.chdir(tempfile.mkdtemp(dir=".")),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        exec(compile(ast.Module(statements, []), "<witness>", "exec"), scope)
        value = eval(compile(ast.Expression(last.value), "<witness>", "eval"), scope)
        seen = described(value, {})
        warned = [[each.category.__name__, str(each.message)] for each in caught]
        left = [[str(path), contents(path)] for path in sorted(Path().rglob("*")) if path.is_file()]
        return [seen, stdout.getvalue(), stderr.getvalue(), log.lines, warned, left, sorted(opened)]


def main():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    job = json.load(sys.stdin)
    opened = watch_reads(job["project"])
    names = loaded(job)
    json.dump([observed(witness, names, opened) for witness in job["witnesses"]], sys.stdout)


if __name__ == "__main__":
    main()
