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
ReplaceText = Callable[[str, str], str]
"""Given a key and its text value, returns the text to use instead."""


class Document:
    """A parsed file. Keys are dotted paths, such as `llm.models[0].name`. A key with no value counts as absent."""

    def __init__(self, data: Any, name: str, lines: dict[str, int] | None = None) -> None:
        self.data = data
        self._name = name
        self._lines = lines or {}

    @classmethod
    def parse(cls, content: bytes, name: str) -> "Document":
        try:
            data, root = yaml.safe_load(content), yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            # For an unclosed quote, the line where it opens is of more use than the end of the file.
            mark = error.context_mark if "scanning a" in (error.context or "") else error.problem_mark
            where = f"{name}, line {mark.line + 1}" if mark else name
            raise InvalidParams(f"{where}: this is not valid YAML ({error.problem}).") from error
        except (yaml.YAMLError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InvalidParams(f"{name} cannot be read as YAML in UTF-8 ({cause}).") from error
        if not isinstance(data, dict | None):
            raise InvalidParams(f"{name} must hold `key: value` lines.")
        lines: dict[str, int] = {}
        for key, line in _keys_and_lines(root, "", ()):
            if key in lines:
                raise InvalidParams(f"{name} sets {key} twice, on lines {lines[key]} and {line}. Keep one.")
            lines[key] = line
        return cls(data or {}, name, lines)

    def error(self, key: str, problem: str) -> InvalidParams:
        """Return an error that names the file, and the key with its line."""
        place = self._name
        if key in self._lines:
            place += f", line {self._lines[key]}"
        if key:
            place += f": {key}"
        return InvalidParams(f"{place}: {problem.rstrip('.')}.")

    def convert(self, record_type: type[T], replace_text: ReplaceText = lambda key, text: text) -> "Read[T]":
        """Build a record from the keys that its type has, and list the other keys."""
        pruner = _Pruner(replace_text)
        known_data = pruner.prune(self.data, inspect.type_info(record_type), "")
        try:
            return Read(msgspec.convert(known_data, record_type, strict=False), pruner.unknown_keys)
        except msgspec.ValidationError as error:
            # msgspec gives the key only within its message, as in "Expected `int`, got `str` - at `$.llm.retries`".
            problem, _, key = str(error).partition(" - at `$.")
            raise self.error(key.rstrip("`"), problem.replace("Object missing required field", "It lacks")) from error


class Read(msgspec.Struct, Generic[T]):
    """A record, and the keys of the file for which it has no field."""

    value: T
    unknown: list[str]


def _keys_and_lines(node: yaml.Node | None, path: str, parents: tuple[yaml.Node, ...]) -> Iterator[tuple[str, int]]:
    """Yield every key below a node, with the number of its line."""
    if isinstance(node, yaml.MappingNode):
        children = [(_join(path, key.value), key.start_mark, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(f"{path}[{index}]", item.start_mark, item) for index, item in enumerate(node.value)]
    else:
        return
    for key, mark, child in children:
        yield key, mark.line + 1
        if child not in parents:  # an alias can make a node hold itself
            yield from _keys_and_lines(child, key, (*parents, node))


def _join(path: str, key: object) -> str:
    return f"{path}.{key}".lstrip(".")


class _Pruner:
    """Copies data without the keys that have no value, and without those that the expected type lacks."""

    def __init__(self, replace_text: ReplaceText) -> None:
        self.unknown_keys: list[str] = []
        self._replace_text = replace_text

    def prune(self, data: Any, expected: inspect.Type, path: str) -> Any:
        if isinstance(data, str):
            return self._replace_text(path, data)
        options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
        for option in options:
            if isinstance(data, dict) and isinstance(option, inspect.DictType):
                return {key: self.prune(value, option.value_type, f"{path}.{key}") for key, value in data.items()}
            if isinstance(data, list) and isinstance(option, inspect.CollectionType):
                return [self.prune(item, option.item_type, f"{path}[{index}]") for index, item in enumerate(data)]
            if isinstance(data, dict) and isinstance(option, inspect.DataclassType | inspect.StructType):
                return self._prune_record(data, option.fields, path)
        return data

    def _prune_record(self, data: dict[Any, Any], fields: tuple[inspect.Field, ...], path: str) -> dict[str, Any]:
        field_types = {field.encode_name: field.type for field in fields}
        kept = {}
        for key, value in data.items():
            if key not in field_types:
                self.unknown_keys.append(re.sub(r"\[\d+\]", "", _join(path, key)))
                continue
            pruned = self.prune(value, field_types[key], _join(path, key))
            if pruned is not None:
                kept[key] = pruned
        return kept
