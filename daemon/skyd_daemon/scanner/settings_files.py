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
from typing import Any

import yaml
from dotenv.parser import parse_stream

from skyd_daemon.secrets.files import is_code, is_env_file
from skyd_daemon.secrets.scanner_api import File

Setting = tuple[str, str]

_LINE = re.compile(r"""^[ \t#;-]*(?:(?:export|set) +)?["']?([\w./:-]{1,100}?)["']?[ \t]*(?:=|:(?=\s))(.*)$""", re.M)
_ELEMENT = re.compile(r"<([\w.-]+)>([^<>]+)</\1>")
_NETRC = re.compile(r"\b(password)\s+(\S+)")
_QUOTED = re.compile(r"""(["'])(.*)\1[,;]?(\s+#.*)?""")
_LOOKUPS = ("get", "getenv", "setdefault", "config", "env")
_MOST_VALUES = 100_000


def settings_in(file: File) -> Iterator[Setting]:
    """A value that has no name of its own has an empty one."""
    path = PurePath(file.path)
    if is_env_file(file.path):
        yield from ((each.key, each.value) for each in parse_stream(io.StringIO(file.text)) if each.key and each.value)
    try:
        parsed = _parsed(path.suffix.lower(), file.text)
    except (ValueError, SyntaxError, RecursionError, MemoryError, yaml.YAMLError, csv.Error):
        yield from _lines(file.text)
        return
    if parsed is not None:
        yield from parsed
    if not parsed and len(file.text.split()) == 1 and not re.search(r"=[^=\n]", file.text):
        yield f"{path.parent.name}_{path.stem}".strip("_"), file.text  # a file that is one value, such as token.txt
    if parsed is None and not is_code(file.path):
        yield from _lines(file.text)
    if path.name.endswith("netrc"):
        yield from _NETRC.findall(file.text)


def _parsed(suffix: str, text: str) -> list[Setting] | None:
    if suffix == ".py":
        with warnings.catch_warnings(action="ignore"):  # they would quote the source in the log
            return list(_in_module(ast.parse(text)))
    if suffix == ".toml":
        return list(_in_data(tomllib.loads(text)))
    if suffix in (".yaml", ".yml"):
        return list(_in_data(list(yaml.load_all(text, yaml.BaseLoader))))
    if suffix == ".csv":
        return list(_in_data(list(csv.DictReader(io.StringIO(text)))))
    if text.lstrip().startswith("{") or suffix == ".json":
        return list(_in_data(json.loads(text)))
    return None


def _lines(text: str) -> Iterator[Setting]:
    """Each `name = value` as a loader of a few lines would read it, even where it has been commented out."""
    for name, rest in _LINE.findall(text):
        quoted = _QUOTED.fullmatch(rest.strip())
        yield name, quoted[2] if quoted else rest.partition(" #")[0]
    yield from _ELEMENT.findall(text)


def _in_data(data: Any) -> Iterator[Setting]:
    """There is a limit, since YAML's aliases can make a short file stand for any number of values."""
    pending = [("", data)]
    for name, value in pending:
        if len(pending) > _MOST_VALUES:
            return
        if isinstance(value, dict):
            owner = value.get("name", name)  # as in {"name": "DB_PASSWORD", "value": ...}
            pending += [(str(owner if key == "value" else key), each) for key, each in value.items()]
        elif isinstance(value, list):
            pending += [(name, each) for each in value]
        elif isinstance(value, str | int) and name:
            yield name, str(value)


def _in_module(module: ast.Module) -> Iterator[Setting]:
    for node in ast.walk(module):
        for name, value in _bindings(node):
            yield from ((name, each) for each in _literals(value))
        if isinstance(node, ast.Constant):
            yield from (("", each) for each in _literals(node))


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    match node:
        case ast.Assign(targets=targets, value=value):
            yield from ((_name(each), value) for each in targets)
        case ast.AnnAssign(target=target):
            yield _name(target), node.value
        case ast.Dict(keys=keys, values=values):
            yield from zip(map(_name, keys), values, strict=True)
        case ast.arguments(posonlyargs=first, args=rest, defaults=defaults):
            yield from zip((each.arg for each in reversed(first + rest)), reversed(defaults), strict=False)
            yield from zip((each.arg for each in node.kwonlyargs), node.kw_defaults, strict=True)
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[value]):
            yield _name(left), value
        case ast.keyword(arg=str(name), value=value):
            yield name, value
        case ast.Call(func=function, args=[key, default]) if _name(function) in _LOOKUPS:
            yield _name(key), default


def _name(node: ast.expr | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=key):
            return _name(key)
    return ""


def _literals(node: ast.expr | None) -> Iterator[str]:
    """The strings that an expression may give just as they are written."""
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.Constant(value=bytes(data)):
            yield data.decode("latin-1")
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.BoolOp(values=items):
            for each in items:
                yield from _literals(each)
        case ast.Call(func=function, args=[_, default]) if _name(function) in _LOOKUPS:
            yield from _literals(default)
        case ast.Call(func=function, args=[value]) if _name(function).startswith("Secret"):
            yield from _literals(value)
