"""Lays out which candidate descends from which, as the rows of a tree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from skyd_protocol.records import Candidate


class TreeRow(NamedTuple):
    guides: str
    """The tree's lines, which are drawn to the left of the candidate."""
    candidate: Candidate


class _Node(NamedTuple):
    candidate: Candidate
    depth: int
    starts_branch: bool = False

    @property
    def guides(self) -> str:
        if self.starts_branch:
            return "│ " * (self.depth - 1) + "├─"
        return "│ " * self.depth


def tree(candidates: Sequence[Candidate]) -> list[TreeRow]:
    """Lay out the candidates, which must be in the order in which they were written.

    As in a commit graph, the child with the most descendants goes straight on below its parent, and only its siblings
    are indented. So a thousand generations still fit a narrow screen. Drafts, which have no parent, hang from the
    original.
    """
    original_id = None
    for candidate in candidates:
        if candidate.operator.is_starting_point:
            original_id = candidate.candidate_id

    # Both are keyed by the parent's id, which is None for the roots.
    children: defaultdict[str | None, list[Candidate]] = defaultdict(list)
    descendants: Counter[str | None] = Counter()
    # Newest first, so that a candidate's own descendants have been counted by the time it is reached.
    for candidate in reversed(candidates):
        parent_id = None if candidate.operator.is_starting_point else (candidate.parent_id or original_id)
        children[parent_id].append(candidate)
        descendants[parent_id] += 1 + descendants[candidate.candidate_id]

    rows = []
    stack = [_Node(root, depth=0) for root in children[None]]
    while stack:
        node = stack.pop()
        rows.append(TreeRow(node.guides, node.candidate))
        own_children = children[node.candidate.candidate_id]
        if not own_children:
            continue
        main_child = max(own_children, key=lambda child: descendants[child.candidate_id])
        stack.append(_Node(main_child, node.depth))  # pushed first, so that it is drawn after the side branches
        for child in own_children:
            if child is not main_child:
                stack.append(_Node(child, node.depth + 1, starts_branch=True))
    return rows
