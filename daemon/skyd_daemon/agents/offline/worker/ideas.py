"""The `Idea` that a rule yields, and how it is applied to the function without losing a comment."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import Scope
from skyd_daemon.agents.offline.worker.syntax import Replacements, lines_above, preceded_by
from skyd_daemon.source import names
from skyd_daemon.source.imports import Import

_CommentsAbove = dict[cst.BaseStatement, list[cst.EmptyLine]]


@dataclass(frozen=True)
class Idea:
    """One rewrite that a rule offers, as edits to the nodes of its `Scope`."""

    summary: str
    """What the rewrite does, for the user to read: "make todo a deque"."""
    replacements: Replacements
    insert_before: Mapping[cst.BaseStatement, list[cst.BaseStatement]] = field(default_factory=dict)
    """New statements, by the existing statement that they go above."""
    imports: tuple[Import, ...] = ()
    constants: tuple[cst.BaseStatement, ...] = ()
    """New statements for the function's module."""


def apply_idea(scope: Scope, idea: Idea) -> cst.FunctionDef:
    """Return the function with the idea's edits made.

    A comment that would be lost with a replaced node goes on a line of its own, above the code that replaces the node.
    """
    draft = _edit(scope, idea, {})
    rescued: _CommentsAbove = {}
    for comment in _lost_comments(scope, idea, draft):
        statement = _statement_for(scope, idea, comment)
        rescued.setdefault(statement, []).append(cst.EmptyLine(comment=comment))
    return _edit(scope, idea, rescued) if rescued else draft


def _edit(scope: Scope, idea: Idea, comments: _CommentsAbove) -> cst.FunctionDef:
    def depth(statement: cst.BaseStatement) -> int:
        return len(list(scope.ancestors(statement)))

    replacements = dict(idea.replacements)
    # The deepest statements come first, so that a statement's replacement includes the edits inside it.
    for statement in sorted({*idea.insert_before, *comments}, key=depth, reverse=True):
        # The block is there because one statement may be replaced by several.
        first, *rest = names.replaced(cst.IndentedBlock([statement]), replacements).body
        first = first.with_changes(leading_lines=[*lines_above(first), *comments.get(statement, ())])
        if statement in idea.insert_before:
            replacements[statement] = [*preceded_by(first, idea.insert_before[statement]), *rest]
        else:
            replacements[statement] = [first, *rest]
    return names.replaced(scope.function, replacements)


def _lost_comments(scope: Scope, idea: Idea, draft: cst.FunctionDef) -> list[cst.Comment]:
    """Return the comments in replaced nodes that the draft lacks.

    A rule parses code again when it moves it, which makes new nodes. So comments are matched by their text.
    """
    at_risk = {comment for node in idea.replacements for comment in names.find(node, cst.Comment)}
    comments = scope.all(cst.Comment)
    unmatched = Counter(comment.value for comment in names.find(draft.body, cst.Comment))
    unmatched.subtract(comment.value for comment in comments if comment not in at_risk)
    lost = []
    for comment in comments:
        if comment in at_risk:
            unmatched[comment.value] -= 1
            if unmatched[comment.value] < 0:
                lost.append(comment)
    return lost


def _statement_for(scope: Scope, idea: Idea, comment: cst.Comment) -> cst.BaseStatement:
    """Return the statement to put a lost comment above: its own or, if that is deleted, another that is edited."""
    outermost_replaced = [node for node in scope.ancestors(comment) if node in idea.replacements][-1]
    edited = (outermost_replaced, *idea.insert_before, *idea.replacements)
    return next(statement for statement in map(scope.statement, edited) if idea.replacements.get(statement) != [])
