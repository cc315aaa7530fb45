"""Repeats one piece of an example's text many times, to bring out a cost that grows too fast."""

import json
import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.worker.inputs import literals, paths
from skyd_daemon.judge.worker.inputs.parameters import parameters_of
from skyd_daemon.judge.worker.inputs.recipes import Arguments
from skyd_daemon.judge.worker_api import Stretched

# These show an exponential cost, a quadratic one, and a linear one.
_TIMES = (16, 400, 8000)
_LONGEST_RUN = 20_000
_OWN_PIECES = 24
_PIECES_FROM_CODE = 8
_TEXTS_FOR_A_PIECE = 8
_MOST_POSITIONS = 8
_LONGEST_PIECE = 24
_LONGEST_TEXT = 500
_PIECES = (r"\w+ ", r"\w", r"\W", r"\s+", r"\W\w+", r"\S+\s+", r".+\n")


class _Text(NamedTuple):
    """The text that is one of an example's arguments."""

    example: Arguments
    path: paths.Path
    value: str


class _Stretch(NamedTuple):
    piece: str
    text: _Text
    positions: list[int]

    def series(self) -> list[Stretched]:
        return [self._made(times) for times in _TIMES if times * len(self.piece) * len(self.positions) <= _LONGEST_RUN]

    def _made(self, times: int) -> Stretched:
        value = self.text.value
        for position in sorted(self.positions, reverse=True):
            value = value[:position] + self.piece * times + value[position:]
        recipe = json.dumps(paths.replaced(self.text.example, self.text.path, value))
        return Stretched(recipe, f"a made-up text that has {self.piece!a} {times:,} times in a row")


def draw_stretched(request: worker_api.DrawStretched) -> list[list[Stretched]]:
    texts = list(_texts_in(parameters_of(request.space).examples))
    if request.space.is_real_only or not texts:
        return []
    rng = random.Random(request.seed)
    stretches = [*_of_own_pieces(texts, rng), *_of_other_pieces(_pieces_from_code(request), texts, rng)]
    return [stretch.series() for stretch in stretches]


def _of_own_pieces(texts: list[_Text], rng: random.Random) -> Iterator[_Stretch]:
    pieces = set()
    for number in range(_OWN_PIECES):
        text = rng.choice(texts)
        matches = [found for found in re.finditer(_PIECES[number % len(_PIECES)], text.value) if found[0] not in pieces]
        if matches and len((match := rng.choice(matches))[0]) <= _LONGEST_PIECE:
            pieces.add(match[0])
            yield _Stretch(match[0], text, [match.start()])


def _of_other_pieces(pieces: list[str], texts: list[_Text], rng: random.Random) -> Iterator[_Stretch]:
    """Such a piece may matter in only one part of a text, such as a comment, so it goes between many words at once."""
    for piece in pieces:
        for text in rng.sample(texts, min(len(texts), _TEXTS_FOR_A_PIECE)):
            gaps = [0, *(space.start() for space in re.finditer(r"\s+", text.value))]
            yield _Stretch(piece, text, rng.sample(gaps, min(len(gaps), _MOST_POSITIONS)))


def _texts_in(examples: list[Arguments]) -> Iterator[_Text]:
    """Of each example, the longest. The others are more likely names or options."""
    for example in examples:
        texts = [part for part in paths.outermost(example) if part.is_whole_argument and isinstance(part.value, str)]
        longest = max(texts, key=lambda part: len(part.value), default=None)
        if longest and len(longest.value) <= _LONGEST_TEXT:
            yield _Text(example, *longest)


def _pieces_from_code(request: worker_api.DrawStretched) -> list[str]:
    """The shortest texts that a changed regular expression matches."""
    rewrite, original = request.sources
    texts = literals.texts_for_changed_patterns(rewrite, (original, request.space.context))
    pieces = {text.strip(" ") or text for text in texts if 0 < len(text) <= _LONGEST_PIECE}
    return sorted(pieces, key=lambda piece: (len(piece), piece))[:_PIECES_FROM_CODE]
