"""Writes the verdict on a change for a pull request: as a Markdown comment, or as GitHub's annotations.

Whatever comes from the project's code goes into a code span or a fence, where it can neither link nor mention anyone.
"""

import re
from collections.abc import Callable

from skyd._text import changes
from skyd._text.wording import Row, inert
from skyd_protocol.verdicts import ChangeJudgement, Verdict

# GitHub takes a comment of 65,536 characters at most.
_MOST_ROWS = 100
_LONGEST_BLOCK = 12_000
_LEVELS = {Verdict.FASTER: "notice", Verdict.SAME: "notice", Verdict.DIFFERENT: "error", Verdict.FAILED: "error"}


def markdown(result: ChangeJudgement) -> str:
    parts = [f"### skyd: {changes.headline(result)}"]
    if result.changes:
        lines = ["| Change | Verdict | Compared through |", "|---|---|---|"]
        for row in result.changes[:_MOST_ROWS]:
            lines.append(
                f"| {_cell(row.target)} | {changes.verdict_of(row)} | {_cell(changes.compared_through(row))} |"
            )
        if len(result.changes) > _MOST_ROWS:
            lines.append(f"| {len(result.changes) - _MOST_ROWS:,} more | | |")
        parts.append("\n".join(lines))
    parts += [_fenced(_aligned(rows)) for rows in (changes.evidence(result), changes.other_reasons(result)) if rows]
    if result.reproducer:
        parts.append("This script shows it:")
        parts.append(_fenced(result.reproducer, "python"))
    return "\n\n".join(parts) + "\n"


def annotations(result: ChangeJudgement, path_of: Callable[[str], str]) -> list[str]:
    """Return a workflow command for the verdict, and one for each row. `path_of` places a file in the checkout."""
    details = [_aligned(changes.evidence(result)), result.reproducer or ""]
    commands = [_command(result.verdict, "\n\n".join(filter(None, details)), title=f"skyd: {changes.headline(result)}")]
    for row in result.changes:
        file, _, name = row.target.partition("::")
        title = f"{name or file}: {changes.verdict_of(row)}"
        message = row.reason or f"Compared through {changes.compared_through(row)}."
        commands.append(_command(row.verdict, message, file=path_of(file), line=str(row.line), title=title))
    return commands


def _command(verdict: Verdict, message: str, **properties: str) -> str:
    values = {name: _escaped(value).replace(":", "%3A").replace(",", "%2C") for name, value in properties.items()}
    listed = ",".join(f"{name}={value}" for name, value in values.items())
    return f"::{_LEVELS.get(verdict, 'warning')} {listed}::{_escaped(message or properties['title'])}"


def _escaped(text: str) -> str:
    return inert(text).replace("%", "%25").replace("\n", "%0A")


def _aligned(rows: list[Row]) -> str:
    width = max((len(label) for label, _ in rows), default=0)
    return "\n".join(f"{label.ljust(width)}  {text}" for label, text in rows)


def _backticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _cell(text: str) -> str:
    if not text:
        return ""
    text = inert(text).replace("\n", " ").replace("|", "\\|")
    marks = _backticks_around(text, 1)
    return f"{marks} {text} {marks}" if "`" in text else f"`{text}`"


def _fenced(text: str, language: str = "text") -> str:
    text = inert(text.rstrip("\n"))
    if len(text) > _LONGEST_BLOCK:
        text = f"{text[:_LONGEST_BLOCK]}\n... `skyd check --json` has the rest."
    fence = _backticks_around(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"
