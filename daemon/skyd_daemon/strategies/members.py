"""Scored programs as the algorithms hold them, and how far apart two of them are."""

import functools
import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass

from skyd_protocol.records import Candidate

_CACHED_PAIRS = 4096
_TOKEN = re.compile(r"[A-Za-z_]\w+|\d[\d.]+")
_STRUCTURE = re.compile(
    r"\b(?:(?:import|from|def|class) [\w.]+|(?<![\w.])[A-Za-z_]\w*+(?:\.\w++)++(?=\()"
    r"|(?:for|while|try|with|yield|async|lambda)\b)"
)


@dataclass(frozen=True, eq=False)
class Member:
    """`fitness` is its score, turned so that higher is better."""

    candidate: Candidate
    fitness: float
    source: str

    @property
    def name(self) -> str:
        return self.candidate.candidate_id

    @functools.cached_property
    def trigrams(self) -> Set[str]:
        return {self.source[start : start + 3] for start in range(len(self.source) - 2)}

    @functools.cached_property
    def tokens(self) -> Set[str]:
        return set(_TOKEN.findall(self.source))

    @functools.cached_property
    def structure(self) -> Set[str]:
        return set(_STRUCTURE.findall(self.source))

    @functools.cached_property
    def characters(self) -> Set[str]:
        return set(self.source)

    @functools.cached_property
    def lines(self) -> int:
        return self.source.count("\n")


Distance = Callable[[Member, Member], float]


def ranked(members: Iterable[Member]) -> list[Member]:
    """The best first, and of equals the oldest."""
    return sorted(members, key=lambda each: (-each.fitness, each.candidate.attempt))


def names(members: Iterable[Member]) -> tuple[str, ...]:
    """Each name once, in order."""
    return tuple(dict.fromkeys(each.name for each in members))


def cached(distance: Distance, pairs: int = _CACHED_PAIRS) -> Distance:
    remembered = functools.lru_cache(pairs)(distance)
    return lambda one, other: remembered(one, other) if id(one) < id(other) else remembered(other, one)


def by_text(one: Member, other: Member) -> float:
    return _jaccard(one.trigrams, other.trigrams)


def by_build(one: Member, other: Member) -> float:
    short, long = sorted((len(one.source), len(other.source)))
    words, structure = _jaccard(one.tokens, other.tokens), _jaccard(one.structure, other.structure)
    return 0.5 * words + 0.3 * structure + 0.2 * (long - short) / max(1, long)


def by_size(one: Member, other: Member) -> float:
    length, lines = abs(len(one.source) - len(other.source)), abs(one.lines - other.lines)
    return 0.1 * length + 10 * lines + 0.5 * len(one.characters ^ other.characters)


def _jaccard(one: Set[str], other: Set[str]) -> float:
    shared = len(one & other)
    return 1 - shared / (len(one) + len(other) - shared) if one or other else 0.0
