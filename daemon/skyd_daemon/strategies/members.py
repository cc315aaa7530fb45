"""A scored candidate as the algorithms hold it, and measures of how much two of them differ."""

import functools
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence, Set
from dataclasses import dataclass

from skyd_protocol.records import Candidate

_CACHED_PAIRS = 4096
_NAME_OR_NUMBER = re.compile(r"[A-Za-z_]\w+|\d[\d.]+")
_STRUCTURE = re.compile(
    r"\b(?:(?:import|from|def|class) [\w.]+"  # an import or a definition
    r"|(?<![\w.])[A-Za-z_]\w*+(?:\.\w++)++(?=\()"  # a call of a dotted name
    r"|(?:for|while|try|with|yield|async|lambda)\b)"
)


@dataclass(frozen=True, eq=False)
class Member:
    """A candidate with its source. Members compare by identity, so a tuned candidate's new member is another one."""

    candidate: Candidate
    fitness: float
    """Its score, with the sign turned so that higher is better."""
    source: str
    position: int
    """That of its step in the population's log. A selector that saves its state names it by this."""

    @property
    def id(self) -> str:
        return self.candidate.candidate_id

    @functools.cached_property
    def trigrams(self) -> Set[str]:
        return {self.source[start : start + 3] for start in range(len(self.source) - 2)}

    @functools.cached_property
    def tokens(self) -> Set[str]:
        return set(_NAME_OR_NUMBER.findall(self.source))

    @functools.cached_property
    def structure(self) -> Set[str]:
        return set(_STRUCTURE.findall(self.source))

    @functools.cached_property
    def characters(self) -> Set[str]:
        return set(self.source)

    @functools.cached_property
    def line_count(self) -> int:
        return self.source.count("\n")


Distance = Callable[[Member, Member], float]
MembersAt = Callable[[Sequence[int]], Awaitable[list[Member]]]
"""Returns the members at these positions. A position gives the same object each time."""


def ranked(members: Iterable[Member]) -> list[Member]:
    """Return the members with the best first, and the oldest first among equals."""
    return sorted(members, key=lambda member: (-member.fitness, member.candidate.attempt))


def ids(members: Iterable[Member]) -> tuple[str, ...]:
    """Return the members' ids in order, without repeats."""
    return tuple(dict.fromkeys(member.id for member in members))


def positions(members: Iterable[Member]) -> list[int]:
    return [member.position for member in members]


def cached(distance: Distance, pairs: int = _CACHED_PAIRS) -> Distance:
    """Return a distance that remembers its recent results. A pair takes one entry, in whichever order it is given."""
    remembered = functools.lru_cache(pairs)(distance)

    def cached_distance(one: Member, other: Member) -> float:
        return remembered(one, other) if id(one) < id(other) else remembered(other, one)

    return cached_distance


def text_distance(one: Member, other: Member) -> float:
    """Return a distance from 0 to 1, by the runs of three characters that the sources share."""
    return _jaccard_distance(one.trigrams, other.trigrams)


def structure_distance(one: Member, other: Member) -> float:
    """Return a distance from 0 to 1, by the sources' names and numbers, their constructs and their lengths."""
    shorter, longer = sorted((len(one.source), len(other.source)))
    by_tokens = _jaccard_distance(one.tokens, other.tokens)
    by_structure = _jaccard_distance(one.structure, other.structure)
    return 0.5 * by_tokens + 0.3 * by_structure + 0.2 * (longer - shorter) / max(1, longer)


def size_distance(one: Member, other: Member) -> float:
    """Return a distance with no upper limit, by the sources' lengths and the characters that only one of them has."""
    by_length = abs(len(one.source) - len(other.source))
    by_lines = abs(one.line_count - other.line_count)
    by_characters = len(one.characters ^ other.characters)
    return 0.1 * by_length + 10 * by_lines + 0.5 * by_characters


def _jaccard_distance(one: Set[str], other: Set[str]) -> float:
    if not one and not other:
        return 0.0
    shared = len(one & other)
    return 1 - shared / (len(one) + len(other) - shared)
