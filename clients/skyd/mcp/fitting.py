"""Keeps a tool's result within about 2,000 tokens: its text and its JSON together."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import msgspec

_MOST_TEXT = 2600
_MOST_JSON = 3600
_LONGEST_LINE = 400
_LONGEST_SCRIPT = 2000
# The longest text and the most items that the JSON may have, from the most generous.
_LIMITS = ((400, 12), (300, 8), (200, 5), (120, 3), (60, 1))
_NEVER_CUT = ("ref", "target", "path", "next", "reproducer")
_SCRIPT_TOO_LONG = "The script that shows the difference is too long to give here. `skyd check` in a shell prints it."


@dataclass(frozen=True)
class Result:
    text: str
    fields: dict[str, Any]

    @classmethod
    def of(
        cls, record: object, lines: list[str], next_step: str, without: Collection[str] = (), script: str | None = None
    ) -> Self:
        """Some clients show a model only the text, and some only the JSON. So both have the next step and the script.

        `without` names the fields of the record to leave out, at any depth.
        """
        fields = _pruned(msgspec.to_builtins(record), {*without, "reproducer"}) | {"next": next_step}
        ending = f"\nNext: {next_step}"
        if script and len(script) > _LONGEST_SCRIPT:
            ending = f"\n{_SCRIPT_TOO_LONG}{ending}"
        elif script:
            fields["reproducer"] = script
            ending = f"\nThis script fails only with the change. Run it from the project's root:\n{script}{ending}"
        return cls(_leading(lines, _MOST_TEXT - len(ending)) + ending, _fitted(fields))


def _leading(lines: list[str], room: int) -> str:
    text = ""
    for line in lines:
        line = clipped(line, _LONGEST_LINE)
        if text and len(text) + len(line) > room:
            return f"{text}[…]"
        text += f"{line}\n"
    return text.rstrip("\n")


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def _pruned(value: Any, without: set[str]) -> Any:
    """Four digits are as many as any timing has."""
    if isinstance(value, dict):
        kept = {
            name: item for name, item in value.items() if name not in without and item not in (None, "", [], (), {})
        }
        return {name: _pruned(item, without) for name, item in kept.items()}
    if isinstance(value, list | tuple):
        return [_pruned(item, without) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _fitted(fields: dict[str, Any]) -> dict[str, Any]:
    for longest, most in _LIMITS:
        shorter: dict[str, Any] = _shortened(fields, longest, most)
        if shorter != fields:
            shorter["shortened"] = True
        if len(json.dumps(shorter, ensure_ascii=False)) <= _MOST_JSON:
            return shorter
    return {name: value for name, value in shorter.items() if not isinstance(value, dict | list)}


def _shortened(value: Any, longest: int, most: int) -> Any:
    if isinstance(value, dict):
        return {name: item if name in _NEVER_CUT else _shortened(item, longest, most) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, longest, most) for item in value[:most]]
    return clipped(value, longest) if isinstance(value, str) else value
