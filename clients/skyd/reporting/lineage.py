"""Who descends from whom, as the rows of a tree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from skyd_protocol.records import Candidate


class Branch(NamedTuple):
    """`guides` are the lines that go before the candidate."""

    guides: str
    candidate: Candidate


def tree(candidates: Sequence[Candidate]) -> list[Branch]:
    """The child with the most descendants goes straight on below its parent, as in a commit graph, and only its
    siblings are indented. So a thousand generations still fit a narrow screen. Drafts hang from the original."""
    original = next((each.candidate_id for each in reversed(candidates) if each.operator.is_floor), None)
    children: defaultdict[str | None, list[Candidate]] = defaultdict(list)
    sizes: Counter[str | None] = Counter()
    for each in reversed(candidates):
        parent = None if each.operator.is_floor else each.parent_id or original
        children[parent].append(each)
        sizes[parent] += 1 + sizes[each.candidate_id]
    rows = []
    waiting = [(each, 0, False) for each in children[None]]
    while waiting:
        candidate, depth, forks = waiting.pop()
        rows.append(Branch("│ " * (depth - forks) + "├─" * forks, candidate))
        if below := children[candidate.candidate_id]:
            heir = max(below, key=lambda each: sizes[each.candidate_id])
            waiting.append((heir, depth, False))
            waiting += [(each, depth + 1, True) for each in below if each is not heir]
    return rows
