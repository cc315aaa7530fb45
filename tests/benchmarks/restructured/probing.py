"""A script that calls one version of a library function on seeded probes, without skyd, and prints what it did.

For each probe it gives the value or the exception with its message, the order in which items were taken and given and
callbacks were called, and the state of `random`. It also gives the function's lines that no probe ran. Besides the
module's own names, a probe may use `draw` and those in `PROBE_NAMES`.
"""

import importlib
import inspect
import json
import operator
import random
import sys
import threading
import time
import types
from collections.abc import Iterator
from unittest import mock

from tests.benchmarks.corpus import observer

events = []


class Draw(observer.Draw):
    def mostly(self, value):
        """Now and then, a value of any other type."""
        if self.random() < 0.1:
            return self.choice([None, True, 2.0, 0.5, float("nan"), "", "a", [], [1], (2,), {}])
        return value

    def source(self):
        """Items in a container, in an iterator, or in an iterator that fails at its end."""
        items = self.list(self.choice([self.int, self.word, self.anything]), 8)
        return self.mostly(self.choice([items, tuple(items), traced(items), traced(items, KeyError("lost"))]))

    def sequence(self):
        text = "".join(self.list(lambda: self.choice("aabc "), 12))
        return self.mostly(self.choice([text, text, text, list(text), tuple(text), self.list(self.anything, 3)]))

    def date(self):
        year = self.choice([self.randint(-5000, 4000), self.randint(1970, 1974), self.randint(1900, 2100), 1582])
        day = self.choice([self.randint(0, 32), self.uniform(1, 28)])
        return [self.mostly(part) for part in (year, self.randint(0, 13), day)]

    def day(self):
        """A Julian day within some centuries of the present."""
        return self.uniform(2_300_000, 2_600_000)


def traced(items, error=None):
    for item in items:
        events.append(("taken", item))
        yield item
    events.append("ended")
    if error:
        raise error


def noted(function):
    def call(*arguments):
        events.append(("called", arguments))
        return function(*arguments)

    return call


def attempt(call):
    try:
        result = call()
        if isinstance(result, Iterator):
            events.append("returned")
            for item in result:
                events.append(("given", item))
            return "yields", type(result).__name__
    except RecursionError:
        # Its message depends on the instruction that met the limit.
        return "raises", "RecursionError"
    except Exception as error:  # noqa: BLE001 (any exception is an answer)
        return "raises", type(error).__name__, str(error)
    return "returns", result


PROBE_NAMES = {
    "traced": traced,
    "noted": noted,
    "attempt": attempt,
    "mock": mock,
    "operator": operator,
    "time": time,
    "types": types,
}


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from code_objects(constant)


def line_tracer(function):
    """The set of the function's lines, and a trace function that removes each line from it as it runs."""
    codes = list(code_objects(function.__code__))
    unreached = {line for code in codes for *_, line in code.co_lines() if line and line > code.co_firstlineno}
    identities = set(map(id, codes))

    def trace(frame, event, argument):
        if id(frame.f_code) not in identities:
            return None
        unreached.discard(frame.f_lineno)
        return trace

    return unreached, trace


def main():
    job = json.load(sys.stdin)
    sys.path.insert(0, job["root"])
    module = importlib.import_module(job["module"])
    unreached, trace = line_tracer(operator.attrgetter(job["name"])(module))
    threading.settrace(trace)
    names = vars(module) | PROBE_NAMES
    exec(job["setup"], names)
    seen = []
    for seed in range(job["probes"]):
        events.clear()
        random.seed(seed)
        names["draw"] = Draw(seed)
        # Python removes a trace function that meets the recursion limit.
        sys.settrace(trace)
        outcome = attempt(lambda: eval(job["probe"], names))
        sys.settrace(None)
        seen.append(json.dumps(observer.described((outcome, events, random.random()), {})))
    json.dump({"seen": seen, "unreached": sorted(unreached)}, sys.stdout)


if __name__ == "__main__":
    main()
