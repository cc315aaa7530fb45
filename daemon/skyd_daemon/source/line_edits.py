"""Replaces lines of a file. Every line that need not change stays as it was, byte for byte."""

import difflib
from dataclasses import dataclass


@dataclass(frozen=True)
class LineEdit:
    """New lines, without endings, to replace the file's lines from index `start` up to `stop`."""

    start: int
    stop: int
    lines: list[str]

    @classmethod
    def insertion(cls, index: int, lines: list[str]) -> "LineEdit":
        return cls(index, index, lines)


def apply_edits(old_lines: list[str], edits: list[LineEdit]) -> str:
    """Return the edited text. New lines end as the line in their place did, and a missing final newline stays so."""
    usual_ending = _ending(old_lines[0]) or "\n"
    lines = [*old_lines[:-1], old_lines[-1] if _ending(old_lines[-1]) else old_lines[-1] + usual_ending]
    top_down = sorted(edits, key=lambda edit: (edit.start, edit.stop))
    # Editing from the bottom up keeps the other edits' indexes valid, and insertions at one index in their order.
    for edit in reversed(top_down):
        ending = _ending(old_lines[min(edit.start, len(old_lines) - 1)]) or usual_ending
        lines[edit.start : edit.stop] = _reusing_old_lines(old_lines[edit.start : edit.stop], edit.lines, ending)
    if not _ending(old_lines[-1]):
        lines[-1] = lines[-1].rstrip("\r\n")
    return "".join(lines)


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _reusing_old_lines(old: list[str], new: list[str], ending: str) -> list[str]:
    """Return the new lines with endings. One that is unchanged keeps its own ending, and any form feed before it."""
    lines = [line + ending for line in new]
    bare_old = [line.rstrip("\r\n").lstrip("\f") for line in old]
    matcher = difflib.SequenceMatcher(None, bare_old, new, autojunk=False)
    for old_start, new_start, length in matcher.get_matching_blocks():
        unchanged = old[old_start : old_start + length]
        lines[new_start : new_start + length] = [line if _ending(line) else line + ending for line in unchanged]
    return lines
