"""Finds the numbers and ids in a function's messages that differ from run to run, such as how long a step took.

Such a word is known by its form and its neighbours. It is passed over only if it differed wherever it was seen.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from skyd_daemon.judge.worker_api import FindVolatileWords, WordPosition

TEXT_KINDS = ("printed", "errors", "logged", "warned", "files")
"""The parts of an observation that hold messages."""

_WORD = re.compile(r"(\w(?:[\w.:-]*\w)?)")
_ANY_WORD = "*"
_VARIED_NEIGHBOURS = 3


def find(call: FindVolatileWords) -> tuple[WordPosition, ...]:
    moved: Counter[WordPosition] = Counter()
    steady: set[WordPosition] = set()
    neighbours: dict[WordPosition, set[WordPosition]] = {}
    for first, second in _line_pairs(call):
        ours, theirs = _WORD.findall(first), _WORD.findall(second)
        if list(map(_form, ours)) != list(map(_form, theirs)):
            continue
        for index, word in enumerate(ours):
            spots = _spots(ours, index)
            if spots and word == theirs[index]:
                steady.update(spots)
            elif spots:
                moved.update(spots)
                for general in spots[1:]:
                    neighbours.setdefault(general, set()).add(spots[0])
    is_known = {spot for spot in moved if spot not in neighbours or len(neighbours[spot]) >= _VARIED_NEIGHBOURS}
    return tuple(sorted(is_known - steady))


def masked(value: Any, wavering: Collection[WordPosition]) -> Any:
    """The value with a `#` for each word that wavers, in all the texts that it holds."""
    if isinstance(value, list):
        return [masked(each, wavering) for each in value]
    if not isinstance(value, str):
        return value
    return "\n".join(_masked_line(line, wavering) for line in value.split("\n"))


def _masked_line(line: str, wavering: Collection[WordPosition]) -> str:
    pieces = _WORD.split(line)
    words = pieces[1::2]
    for index in range(len(words)):
        if any(spot in wavering for spot in _spots(words, index)):
            pieces[2 * index + 1] = "#"
    return "".join(pieces)


def _spots(words: list[str], index: int) -> list[WordPosition]:
    """The exact one, and then two that leave a neighbour open. None for a word without a digit."""
    form = _form(words[index])
    if form == words[index]:
        return []
    before = _form(words[index - 1]) if index else ""
    after = _form(words[index + 1]) if index + 1 < len(words) else ""
    return [(before, form, after), (before, form, _ANY_WORD), (_ANY_WORD, form, after)]


def _form(word: str) -> str:
    if not any(map(str.isdigit, word)):
        return word
    if "." in word:
        return "<fraction>"
    return "<id>" if len(word) >= 16 else "<number>"


def _line_pairs(call: FindVolatileWords) -> Iterator[tuple[str, str]]:
    for first, second in zip(map(json.loads, call.first), map(json.loads, call.second), strict=True):
        for kind in TEXT_KINDS:
            ours, theirs = _lines(first.get(kind)), _lines(second.get(kind))
            if len(ours) == len(theirs):
                yield from zip(ours, theirs, strict=True)


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for each in value for line in _lines(each)]
    return value.split("\n") if isinstance(value, str) else []
