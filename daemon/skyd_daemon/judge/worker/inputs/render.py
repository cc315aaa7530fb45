"""Writes an input as Python: loosely for a person to read, or exactly for a test to run."""

import json
import keyword
import math

from skyd_daemon.judge.worker.inputs import shapes
from skyd_daemon.judge.worker.inputs.shapes import Recipe
from skyd_daemon.judge.worker_api import InputSpace, Label
from skyd_daemon.runner.wire import FAULT, FORCE, TWICE, VERBOSE

WIDTH = 200

_LONG_LIST = 12


def label(call: Label) -> str:
    return call_text(call.space, call.recipe)


def call_text(space: InputSpace, recipe: str) -> str:
    return clipped(_call(space, recipe))


def clipped(text: str) -> str:
    """Short enough to read, and without the lone surrogates that no encoding on the wire can carry."""
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if len(text) <= WIDTH else f"{text[: WIDTH - 3]}..."


def _call(space: InputSpace, recipe: str) -> str:
    arguments = dict(json.loads(recipe))
    if arguments.pop(TWICE, False):
        once = _call(space, json.dumps(list(arguments.items())))
        return f"the second of two calls of {once}, with the same objects, their lists reversed in between,"
    if arguments.pop(VERBOSE, False):
        return f"{_call(space, json.dumps(list(arguments.items())))} with every log level on"
    if fault := arguments.pop(FAULT, None):
        return f"{_call(space, json.dumps(list(arguments.items())))} with {fault[0]}() raising {fault[1]}"
    if force := arguments.pop(FORCE, None):
        test, outcome = force[0][-1]
        return f"{_call(space, json.dumps(list(arguments.items())))} with `{test}` taken as {str(outcome).lower()}"
    callee, written, positional = space.name, [], True
    for field in shapes.read_parameters(space.parameters):
        if field.name not in arguments:
            positional = False
            continue
        value = PythonWriter().of(arguments[field.name])
        if field.role in ("self", "property"):
            callee = f"{value}.{space.name.rpartition('.')[2]}"
            if field.role == "property":
                return callee
        elif field.role.startswith("var_"):
            written.append(("*" if field.role == "var_positional" else "**") + value)
        else:
            written.append(value if positional and field.role != "keyword_only" else f"{field.name}={value}")
    return f"{callee}({', '.join(written)})"


class PythonWriter:
    """With `modules`, the source is exact, and the modules that it names are added to that set."""

    def __init__(self, modules: set[str] | None = None) -> None:
        self._modules = modules

    def of(self, recipe: Recipe) -> str:
        exact = self._modules is not None
        match recipe:
            case list() if len(recipe) > _LONG_LIST and not exact:
                return self._long(recipe)
            case list():
                return f"[{self._joined(recipe)}]"
            case str() if len(recipe) > WIDTH // 2 and not exact:
                return (
                    f"{recipe[0]!r} * {len(recipe)}"
                    if len(set(recipe)) == 1
                    else f"{recipe[:40]!r}... ({len(recipe):,} long)"
                )
            case float() if not math.isfinite(recipe):
                return f"float('{recipe}')"
            case {"tuple": items}:
                return f"({self._joined(items)}{',' * (len(items) == 1)})"
            case {"set": items} if items:
                return f"{{{self._joined(items)}}}"
            case {"dict": pairs}:
                return "{" + ", ".join(f"{self.of(key)}: {self.of(value)}" for key, value in pairs) + "}"
            case {"bytes": text}:
                return repr(text.encode("latin-1"))
            case {"pickle": data} if exact:
                return f"{self._name('pickle:loads')}({self._name('base64:b64decode')}({data!r}))"
            case {"shown": str(text)}:
                return text
            case {"name": name}:
                return self._name(name)
            case {"made": "builtins:complex", "with": [[_, float(real)], [_, float(imag)]]} if not exact:
                return repr(complex(real, imag))
            case {"made": name, "with": pairs}:
                return f"{self._name(name)}({self._joined([value for _, value in pairs])})"
            case {"new": name, "with": pairs} | {"object": name, "with": pairs}:
                fields = [self._keyword(key, value) for key, value in pairs]
                if exact and "object" in recipe:
                    return f"instance({', '.join([self._name(name), *fields])})"
                return f"{self._name(name)}({', '.join(fields)})"
            case {"frame": rows, "dtype": dtypes}:
                columns = [name for name, _ in dtypes]
                made = f"{self._name('pandas:DataFrame')}({self.of(rows)}{self._index(recipe)}, columns={columns})"
                return made + f".astype({dict(dtypes)})" * exact
            case {"array": items, "dtype": dtype} | {"series": items, "dtype": dtype}:
                name = self._name("numpy:array" if "array" in recipe else "pandas:Series")
                return f"{name}({self.of(items)}, dtype={dtype!r}{self._index(recipe)})"
            case dict():
                kind, items = next(iter(recipe.items()))
                return f"{self._name('collections:deque') if kind == 'deque' else kind}({self.of(items)})"
        return repr(recipe)

    def _index(self, recipe: Recipe) -> str:
        labels = list(range(len(shapes.contents(recipe))))[::-1]
        return f", index={self.of(labels)}" if recipe.get("backwards") else ""

    def _keyword(self, name: str, value: Recipe) -> str:
        plain = name.isidentifier() and not keyword.iskeyword(name)
        return f"{name}={self.of(value)}" if plain else f"**{{{name!r}: {self.of(value)}}}"

    def _long(self, items: list[Recipe]) -> str:
        if all(each == items[0] for each in items):
            return f"[{self.of(items[0])}] * {len(items)}"
        if type(items[0]) is int and items == list(range(items[0], items[0] + len(items))):
            return f"list(range({items[0]}, {items[0] + len(items)}))"
        whole = self._joined(items[:60])
        return f"[{whole}]" if len(whole) < WIDTH * 0.7 else f"[{self._joined(items[:5])}, ... {len(items):,} in all]"

    def _name(self, name: str) -> str:
        module, _, inner = name.partition(":")
        if self._modules is None or module == "builtins":
            return inner
        self._modules.add(module)
        return f"{module}.{inner}"

    def _joined(self, items: list[Recipe]) -> str:
        return ", ".join(map(self.of, items))
