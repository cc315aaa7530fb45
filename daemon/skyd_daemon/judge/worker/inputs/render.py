"""Writes an input as Python: briefly for a person to read, or exactly for a test to run."""

import json
import keyword
import math

from skyd_daemon.judge.worker.inputs import recipes, shapes
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker.inputs.shapes import Role
from skyd_daemon.judge.worker_api import InputSpace, Label
from skyd_daemon.runner.wire import (
    AGAIN,
    FAULT,
    FEWER_ROWS,
    FORCE,
    OTHER_ROWS,
    REVERSED_ROWS,
    ROWS,
    SITE,
    THEN,
    TWICE,
    VERBOSE,
    attributes,
)

WIDTH = 200
"""The most characters that a person is shown of a call or a value."""

_LONG_TEXT = 100
_SHOWN_OF_LONG_TEXT = 40
_LONG_LIST = 12
_WIDEST_LIST = 140
_MORE_ITEMS_THAN_FIT = 60
_SHOWN_OF_LONG_LIST = 5


def label(request: Label) -> str:
    return call_text(request.space, request.recipe)


def call_text(space: InputSpace, recipe: str) -> str:
    """Return an input as the call that a person would type, with any special circumstances in words."""
    return clipped(_call_in_circumstances(space, dict(json.loads(recipe))))


def clipped(text: str) -> str:
    """Cut a text to `WIDTH`, and escape any lone surrogates, which no encoding on the wire can carry."""
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if len(text) <= WIDTH else f"{text[: WIDTH - 3]}..."


def _call_in_circumstances(space: InputSpace, arguments: dict[str, Recipe]) -> str:
    text = _call(space, arguments)
    if SITE in arguments:
        text += f" in {arguments[SITE]['shown']}"
    for template, values in arguments.get(THEN, ()):
        step = template.replace(AGAIN, "the same call").format(*map(PythonWriter().of, values))
        text += f", then {step}"
    if arguments.get(ROWS) == REVERSED_ROWS:
        text += " with unordered rows found in reverse"
    if arguments.get(ROWS) == OTHER_ROWS:
        return f"{text} with the rows' values changed since the same call was last made"
    if arguments.get(ROWS) == FEWER_ROWS:
        when = " since the same call was last made" if arguments.get(TWICE) else ""
        return f"{text} with every other row deleted{when}"
    if arguments.get(FORCE):
        conditions = arguments[FORCE][0]
        condition, outcome = conditions[-1]
        text += f" with `{condition}` taken as {str(outcome).lower()}"
    if arguments.get(FAULT):
        callee, exception, *_ = arguments[FAULT]
        text += f" with {callee}() raising {exception}"
    if arguments.get(VERBOSE):
        text += " with every log level on"
    if arguments.get(TWICE) and SITE in arguments:
        text = f"the second of two calls of {text}"
    elif arguments.get(TWICE):
        text = f"the second of two calls of {text}, with the same objects, their lists reversed in between,"
    return text


def _call(space: InputSpace, arguments: dict[str, Recipe]) -> str:
    return written_call(space, {name: PythonWriter().of(recipe) for name, recipe in arguments.items()}, arguments)


def written_call(space: InputSpace, texts: dict[str, str], arguments: dict[str, Recipe], callee: str = "") -> str:
    """Return the call of these `texts`, each passed as its parameter requires. For a setter it is a statement.

    With a `callee`, a method is called through that, and its `self` is an argument like any other.
    """
    member = attributes(space.name)[-1]
    is_direct, callee = bool(callee), callee or space.name
    written = []
    has_skipped_parameter = False
    parameters = shapes.read_parameters(space.parameters)
    for parameter in parameters:
        if parameter.name not in texts:
            has_skipped_parameter = True
            continue
        value = texts[parameter.name]
        role = Role.POSITIONAL_ONLY if is_direct and parameter.role.is_receiver else parameter.role
        if role is Role.GETTER:
            return f"{value}.{member}"
        if role is Role.SETTER:
            return f"{value}.{member} = {texts.get(parameters[-1].name)}"
        if role is Role.DELETER:
            return f"del {value}.{member}"
        if role is Role.SELF:
            is_blank = recipes.tag_of(arguments[parameter.name]) == "blank"
            callee = value if is_blank else f"{value}.{member}"
        elif role is Role.VAR_POSITIONAL:
            written.append(f"*{value}")
        elif role is Role.VAR_KEYWORD:
            written.append(f"**{value}")
        elif role is Role.KEYWORD_ONLY or has_skipped_parameter:
            written.append(f"{parameter.name}={value}")
        else:
            written.append(value)
    return f"{callee}({', '.join(written)})"


class PythonWriter:
    """Writes recipes as Python expressions.

    By default they are for reading: long values are abbreviated, and names lack their modules. If `exact`, they can be
    run, after importing `modules` and with the function `instance` of an exported test.
    """

    def __init__(self, exact: bool = False) -> None:
        self.modules: set[str] = set()
        """The modules that the exact expressions have named so far."""
        self._exact = exact

    def of(self, recipe: Recipe) -> str:
        match recipe:
            case list() if len(recipe) > _LONG_LIST:
                return self._long_list(recipe)
            case list():
                return f"[{self._joined(recipe)}]"
            case str() if len(recipe) > _LONG_TEXT:
                return self._long_text(recipe)
            case float() if not math.isfinite(recipe):
                return f"float('{recipe}')"
            case {"tuple": [item]}:
                return f"({self.of(item)},)"
            case {"tuple": items}:
                return f"({self._joined(items)})"
            case {"set": items} if items:
                return f"{{{self._joined(items)}}}"
            case {"dict": pairs}:
                return "{" + ", ".join(f"{self.of(key)}: {self.of(value)}" for key, value in pairs) + "}"
            case {"deque": items}:
                return f"{self._name('collections:deque')}({self.of(items)})"
            case {"bytes": text}:
                return repr(text.encode("latin-1"))
            case {"fixed": content}:
                return self.of(content)
            case {"name": name} | {"blank": name}:
                return self._name(name)
            case {"pickle": data} if self._exact:
                return f"{self._name('pickle:loads')}({self._name('base64:b64decode')}({data!r}))"
            case {"shown": str(text)}:
                return text
            case {"made": "builtins:complex", "with": [[_, float(real)], [_, float(imag)]]} if not self._exact:
                return repr(complex(real, imag))
            case {"made": name, "with": pairs}:
                return f"{self._name(name)}({self._joined([value for _, value in pairs])})"
            case {"object": name, "with": pairs} if self._exact:
                return f"instance({', '.join([self._name(name), *self._keywords(pairs)])})"
            case {"new": name, "with": pairs} | {"object": name, "with": pairs}:
                return f"{self._name(name)}({', '.join(self._keywords(pairs))})"
            case {"frame": rows, "dtype": dtypes}:
                columns = [name for name, _ in dtypes]
                frame = f"{self._name('pandas:DataFrame')}({self.of(rows)}{self._index(recipe)}, columns={columns})"
                return f"{frame}.astype({dict(dtypes)})" if self._exact else frame
            case {"series": items, "dtype": dtype}:
                return f"{self._name('pandas:Series')}({self.of(items)}, dtype={dtype!r}{self._index(recipe)})"
            case {"array": items, "dtype": dtype}:
                return f"{self._name('numpy:array')}({self.of(items)}, dtype={dtype!r})"
            case dict():  # its tag is the name of a built-in function
                return f"{recipes.tag_of(recipe)}({self.of(recipes.contents(recipe))})"
        return repr(recipe)

    def _joined(self, items: list[Recipe]) -> str:
        return ", ".join(map(self.of, items))

    def _name(self, full_name: str) -> str:
        module, _, name = full_name.partition(":")
        if not self._exact or module == "builtins":
            return name
        self.modules.add(module)
        return f"{module}.{name}"

    def _keywords(self, pairs: list[Recipe]) -> list[str]:
        written = []
        for name, value in pairs:
            if name.isidentifier() and not keyword.iskeyword(name):
                written.append(f"{name}={self.of(value)}")
            else:
                written.append(f"**{{{name!r}: {self.of(value)}}}")
        return written

    def _index(self, table: Recipe) -> str:
        """Return the `index` argument of a frame or a series, if it needs one."""
        if not table.get("backwards"):
            return ""
        labels = list(reversed(range(recipes.length(table))))
        return f", index={self.of(labels)}"

    def _long_list(self, items: list[Recipe]) -> str:
        first = items[0]
        if len(set(map(json.dumps, items))) == 1:
            if self._exact and recipes.tag_of(first):  # each item is an object of its own
                return f"[{self.of(first)} for _ in range({len(items)})]"
            return f"[{self.of(first)}] * {len(items)}"
        if all(type(item) is int for item in items):
            if items == list(range(first, first + len(items))):
                return f"list(range({first}, {first + len(items)}))"
            if items == list(range(first, first - len(items), -1)):
                return f"list(range({first}, {first - len(items)}, -1))"
        if self._exact:
            return f"[{self._joined(items)}]"
        inside = self._joined(items[:_MORE_ITEMS_THAN_FIT])
        if len(inside) < _WIDEST_LIST:
            return f"[{inside}]"
        return f"[{self._joined(items[:_SHOWN_OF_LONG_LIST])}, ... {len(items):,} in all]"

    def _long_text(self, text: str) -> str:
        if len(set(text)) == 1:
            return f"{text[0]!r} * {len(text)}"
        return repr(text) if self._exact else f"{text[:_SHOWN_OF_LONG_TEXT]!r}... ({len(text):,} long)"
