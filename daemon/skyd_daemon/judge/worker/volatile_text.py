"""Finds the numbers and ids in a function's messages that differ from run to run, such as how long a step took.

Such a word is recognised by its position: its own form, such as `<fraction>`, and the forms of its two neighbours. A
position counts as volatile only if the word there differed every time that it was seen.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from skyd_daemon.judge.worker_api import FindVolatileWords, WordPosition

TEXT_KEYS = ("printed", "errors", "logged", "warned", "files")
"""The parts of an observation that hold messages."""

_WORD = re.compile(r"(\w(?:[\w.:-]*\w)?)")
_ANY_WORD = "*"
_SHORTEST_ID = 16
# A position that allows any neighbour on one side counts only once it has been seen with so many different ones.
_LEAST_NEIGHBOURS = 3


def find(request: FindVolatileWords) -> tuple[WordPosition, ...]:
    """Return the positions at which two runs of the original always wrote different words."""
    changed: set[WordPosition] = set()
    steady: set[WordPosition] = set()
    exact_by_open: defaultdict[WordPosition, set[WordPosition]] = defaultdict(set)
    for first_line, second_line in _line_pairs(request):
        first_words, second_words = _WORD.findall(first_line), _WORD.findall(second_line)
        if list(map(_form, first_words)) != list(map(_form, second_words)):
            continue
        for index, word in enumerate(first_words):
            positions = _positions(first_words, index)
            if word == second_words[index]:
                steady.update(positions)
            elif positions:
                changed.update(positions)
                exact, *open_positions = positions
                for position in open_positions:
                    exact_by_open[position].add(exact)
    seen_too_seldom = {position for position, exact in exact_by_open.items() if len(exact) < _LEAST_NEIGHBOURS}
    return tuple(sorted(changed - steady - seen_too_seldom))


def masked(value: Any, volatile: Collection[WordPosition]) -> Any:
    """Return JSON data with a `#` in place of each volatile word in its texts."""
    if isinstance(value, list):
        return [masked(item, volatile) for item in value]
    if not isinstance(value, str):
        return value
    return "\n".join(_masked_line(line, volatile) for line in value.split("\n"))


def _masked_line(line: str, volatile: Collection[WordPosition]) -> str:
    pieces = _WORD.split(line)  # the words, alternating with what lies between them
    words = pieces[1::2]
    for index in range(len(words)):
        if any(position in volatile for position in _positions(words, index)):
            pieces[2 * index + 1] = "#"
    return "".join(pieces)


def _positions(words: list[str], index: int) -> list[WordPosition]:
    """Return a word's exact position, and then two that leave one neighbour open. A word with no digit has none."""
    form = _form(words[index])
    if form == words[index]:
        return []
    before = _form(words[index - 1]) if index else ""
    after = _form(words[index + 1]) if index + 1 < len(words) else ""
    return [(before, form, after), (before, form, _ANY_WORD), (_ANY_WORD, form, after)]


def _form(word: str) -> str:
    """Return a placeholder for a word with a digit in it, and any other word as it is."""
    if not any(map(str.isdigit, word)):
        return word
    if "." in word:
        return "<fraction>"
    return "<id>" if len(word) >= _SHORTEST_ID else "<number>"


def _line_pairs(request: FindVolatileWords) -> Iterator[tuple[str, str]]:
    """Yield each line of the first run's messages with the same line of the second's."""
    for first, second in zip(map(json.loads, request.first), map(json.loads, request.second), strict=True):
        for key in TEXT_KEYS:
            first_lines, second_lines = _lines(first.get(key)), _lines(second.get(key))
            if len(first_lines) == len(second_lines):
                yield from zip(first_lines, second_lines, strict=True)


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for item in value for line in _lines(item)]
    return value.split("\n") if isinstance(value, str) else []
