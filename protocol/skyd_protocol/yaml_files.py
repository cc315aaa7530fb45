"""Reads a YAML file's bytes into a typed record, naming the key and the line of whatever is wrong.

Clients read `config.yaml` with it, and the daemon `problem.yaml`.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
import yaml
from msgspec import inspect

from skyd_protocol.errors import InvalidParams

T = TypeVar("T")


class Document:
    """Keys are dotted paths, such as `llm.models[0].name`. A key with no value counts as absent."""

    def __init__(self, data: Any, name: str, lines: dict[str, int] | None = None) -> None:
        self.data = data
        self._name = name
        self._lines = lines or {}

    @classmethod
    def parse(cls, content: bytes, name: str) -> "Document":
        try:
            data, root = yaml.safe_load(content), yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark if "scanning a" in (error.context or "") else error.problem_mark
            where = f"{name}, line {mark.line + 1}" if mark else name
            raise InvalidParams(f"{where}: this is not valid YAML ({error.problem}).") from error
        except (yaml.YAMLError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InvalidParams(f"{name} cannot be read as YAML in UTF-8 ({cause}).") from error
        if not isinstance(data, dict | None):
            raise InvalidParams(f"{name} must hold `key: value` lines.")
        lines: dict[str, int] = {}
        for key, line in _keys(root, "", ()):
            if key in lines:
                raise InvalidParams(f"{name} sets {key} twice, on lines {lines[key]} and {line}. Keep one.")
            lines[key] = line
        return cls(data or {}, name, lines)

    def error(self, key: str, problem: str) -> InvalidParams:
        line = f", line {self._lines[key]}" if key in self._lines else ""
        return InvalidParams(f"{self._name}{line}: {f'{key}: ' if key else ''}{problem.rstrip('.')}.")

    def convert(self, kind: type[T], text: Callable[[str, str], str] = lambda key, value: value) -> "Read[T]":
        """`text` may replace each text value, given its key."""
        unknown: list[str] = []
        known = _known(self.data, inspect.type_info(kind), "", text, unknown)
        try:
            return Read(msgspec.convert(known, kind, strict=False), unknown)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$.")
            raise self.error(where.rstrip("`"), problem.replace("Object missing required field", "It lacks")) from error


class Read(msgspec.Struct, Generic[T]):
    value: T
    unknown: list[str]


def _keys(node: yaml.Node | None, path: str, within: tuple[yaml.Node, ...]) -> Iterator[tuple[str, int]]:
    if isinstance(node, yaml.MappingNode):
        children = [(f"{path}.{key.value}".lstrip("."), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(f"{path}[{index}]", item, item) for index, item in enumerate(node.value)]
    else:
        return
    for name, marked, child in children:
        yield name, marked.start_mark.line + 1
        if child not in within:
            yield from _keys(child, name, (*within, node))


def _known(data: Any, kind: inspect.Type, path: str, text: Callable[[str, str], Any], unknown: list[str]) -> Any:
    if isinstance(data, str):
        return text(path, data)
    options = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    for option in options:
        if isinstance(data, dict) and isinstance(option, inspect.DictType):
            return {
                key: _known(value, option.value_type, f"{path}.{key}", text, unknown) for key, value in data.items()
            }
        if isinstance(data, list) and isinstance(option, inspect.CollectionType):
            return [_known(item, option.item_type, f"{path}[{n}]", text, unknown) for n, item in enumerate(data)]
        if isinstance(data, dict) and isinstance(option, inspect.DataclassType | inspect.StructType):
            fields = {field.encode_name: field.type for field in option.fields}
            found = {}
            for key, value in data.items():
                name = f"{path}.{key}".lstrip(".")
                if key not in fields:
                    unknown.append(re.sub(r"\[\d+\]", "", name))
                elif (value := _known(value, fields[key], name, text, unknown)) is not None:
                    found[key] = value
            return found
    return data
