"""Finds the answer in a reply whose program is prose, such as a prompt. That may hold headings and fences."""

import re

LANGUAGES = ("text", "txt", "plaintext", "markdown", "md", "prompt")

_FENCE_LINE = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
_PLACEHOLDER = re.compile(r"\{\w+\}")


def text_in(reply: str, parent: str) -> str:
    """What the outermost fence holds, if the reply only wraps that; or else the whole reply."""
    lines = reply.strip().split("\n")
    whole = "\n".join(lines) + "\n"
    start, opening = next(
        ((n, fence) for n, line in enumerate(lines) if (fence := _FENCE_LINE.fullmatch(line))), (0, None)
    )
    if opening is None or opening[2].lower() not in ("", *LANGUAGES):
        return whole
    end = _closing_line(lines, start, opening[1])
    before, inside, after = ("\n".join(part) for part in (lines[:start], lines[start + 1 : end], lines[end + 1 :]))
    needed = set(_PLACEHOLDER.findall(parent))
    if not inside.strip() or (needed and needed.isdisjoint(_PLACEHOLDER.findall(inside)) and _has_any(needed, whole)):
        return whole
    # The prompt asks for one line, and then the text in a fence.
    is_as_asked = "\n" not in before.strip() and (bool(opening[2]) or not after.strip())
    return f"{inside}\n" if is_as_asked or len(inside) > len(before) + len(after) else whole


def _has_any(placeholders: set[str], text: str) -> bool:
    return any(each in text for each in placeholders)


def _closing_line(lines: list[str], start: int, marks: str) -> int:
    """The last bare fence that closes no inner one, or else the end."""
    closing, depth = len(lines), 0
    for number in range(start + 1, len(lines)):
        fence = _FENCE_LINE.fullmatch(lines[number])
        if not (fence and fence[1].startswith(marks)):
            continue
        if fence[2]:
            depth += 1
        elif depth:
            depth -= 1
        else:
            closing = number
    return closing
