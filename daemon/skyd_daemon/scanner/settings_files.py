"""Reads the named values out of a file: an env file, a Python module, or settings in any common format."""

import ast
import csv
import io
import json
import re
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import yaml
from dotenv.parser import parse_stream

from skyd_daemon.secrets.files import is_code, is_env_file
from skyd_daemon.secrets.scanner_api import File

# `name = value` or `name: value`, perhaps exported, in a list, or commented out.
_ASSIGNMENT_LINE = re.compile(
    r"""^[ \t#;-]*(?:(?:export|set) +)?["']?([\w./:-]{1,100}?)["']?[ \t]*(?:=|:(?=\s))(.*)$""", re.MULTILINE
)
_QUOTED_VALUE = re.compile(r"""(["'])(?P<value>.*)\1[,;]?(\s+#.*)?""")
_XML_ELEMENT = re.compile(r"<([\w.-]+)>([^<>]+)</\1>")
_NETRC_PASSWORD = re.compile(r"\bpassword\s+(\S+)")
# Functions that take the name of a setting and then its default, as `os.getenv` does.
_LOOKUP_FUNCTIONS = ("get", "getenv", "setdefault", "config", "env")
# YAML's aliases can make a short file stand for any number of values.
_MOST_VALUES = 100_000


class Setting(NamedTuple):
    """A value in a file. The name is empty if the value has none."""

    name: str
    value: str


def settings_in(file: File) -> Iterator[Setting]:
    """Yield a file's values. One that can be read in several ways is yielded in each of them."""
    path = PurePath(file.path)
    if is_env_file(file.path):
        for binding in parse_stream(io.StringIO(file.text)):
            if binding.key and binding.value:
                yield Setting(binding.key, binding.value)
    try:
        parsed = _parse(path.suffix.lower(), file.text)
    except (ValueError, SyntaxError, RecursionError, MemoryError, yaml.YAMLError, csv.Error):
        yield from _settings_in_lines(file.text)
        return

    if parsed:
        yield from parsed
    elif _is_single_value(file.text):  # as in token.txt, where the file's name is the value's
        yield Setting(f"{path.parent.name}_{path.stem}".strip("_"), file.text)
    if parsed is None and not is_code(file.path):
        yield from _settings_in_lines(file.text)
    if path.name.endswith("netrc"):
        for password in _NETRC_PASSWORD.findall(file.text):
            yield Setting("password", password)


def _is_single_value(text: str) -> bool:
    # Base64 may end with equals signs, but one that has more after it makes an assignment.
    return len(text.split()) == 1 and not re.search(r"=[^=\n]", text)


def _parse(suffix: str, text: str) -> list[Setting] | None:
    """Return the settings of a file, or None if there is no parser for its format."""
    if suffix == ".py":
        with warnings.catch_warnings(action="ignore"):  # a warning would quote the source in the log
            return list(_settings_in_module(ast.parse(text)))
    data: Any
    if suffix == ".toml":
        data = tomllib.loads(text)
    elif suffix in (".yaml", ".yml"):
        data = list(yaml.load_all(text, yaml.BaseLoader))
    elif suffix == ".csv":
        data = list(csv.DictReader(io.StringIO(text)))
    elif suffix == ".json" or text.lstrip().startswith("{"):
        data = json.loads(text)
    else:
        return None
    return list(_settings_in_data(data))


def _settings_in_lines(text: str) -> Iterator[Setting]:
    """Yield each `name = value` as a simple hand-written loader would read it, and each XML element."""
    for name, rest in _ASSIGNMENT_LINE.findall(text):
        quoted = _QUOTED_VALUE.fullmatch(rest.strip())
        yield Setting(name, quoted["value"] if quoted else rest.partition(" #")[0])
    for name, value in _XML_ELEMENT.findall(text):
        yield Setting(name, value)


def _settings_in_data(data: Any) -> Iterator[Setting]:
    """Yield the strings and integers in nested dicts and lists, each under the nearest key."""
    queue = [("", data)]
    for name, value in queue:  # the queue grows during the loop
        if len(queue) > _MOST_VALUES:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                # In {"name": "DB_PASSWORD", "value": ...}, the value's name stands beside it.
                item_name = value.get("name", name) if key == "value" else key
                queue.append((str(item_name), item))
        elif isinstance(value, list):
            queue += [(name, item) for item in value]
        elif isinstance(value, str | int) and name:
            yield Setting(name, str(value))


def _settings_in_module(module: ast.Module) -> Iterator[Setting]:
    """Yield the string literals that Python code gives a name to, and also every string literal without a name."""
    for node in ast.walk(module):
        for name, expression in _named_expressions(node):
            for literal in _literals(expression):
                yield Setting(name, literal)
        if isinstance(node, ast.Constant):
            for literal in _literals(node):
                yield Setting("", literal)


def _named_expressions(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    """Yield the names that a node assigns, passes, compares or gives a default to, each with its expression."""
    match node:
        case ast.Assign(targets=targets, value=value):
            for assigned in targets:
                yield _name(assigned), value
        case ast.AnnAssign(target=target):
            yield _name(target), node.value
        case ast.Dict(keys=keys, values=values):
            yield from zip(map(_name, keys), values, strict=True)
        case ast.arguments():
            # The defaults belong to the last of the positional parameters.
            positional = [parameter.arg for parameter in node.posonlyargs + node.args]
            yield from zip(reversed(positional), reversed(node.defaults), strict=False)
            keyword_only = [parameter.arg for parameter in node.kwonlyargs]
            yield from zip(keyword_only, node.kw_defaults, strict=True)
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[value]):
            yield _name(left), value
        case ast.keyword(arg=str(name), value=value):
            yield name, value
        case ast.Call(func=function, args=[key, default]) if _name(function) in _LOOKUP_FUNCTIONS:
            yield _name(key), default


def _name(node: ast.expr | None) -> str:
    """Return `x` for `x`, `config.x`, `"x"` or `config["x"]`, and an empty string for anything else."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=key):
            return _name(key)
    return ""


def _literals(node: ast.expr | None) -> Iterator[str]:
    """Yield the string literals that an expression may evaluate to, or hold as items."""
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.Constant(value=bytes(data)):
            yield data.decode("latin-1")
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.BoolOp(values=items):
            for item in items:
                yield from _literals(item)
        case ast.Call(func=function, args=[_, default]) if _name(function) in _LOOKUP_FUNCTIONS:
            yield from _literals(default)
        case ast.Call(func=function, args=[value]) if _name(function).startswith("Secret"):  # such as SecretStr
            yield from _literals(value)
