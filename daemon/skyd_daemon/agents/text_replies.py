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
    return f"{inside}\n" if _is_wrapping(opening, before.strip(), inside, after.strip(), parent) else whole


def _is_wrapping(opening: re.Match[str], before: str, inside: str, after: str, parent: str) -> bool:
    """Whether what stands around a fence only introduces it. The prompt asks for one line, and then a long fence."""
    if len(inside) > len(before) + len(after):
        return True
    if "\n" in before:
        return False
    if len(opening[1]) > len("```") or (opening[2] and not before):
        return True
    known = _words(parent)
    return not after and len(known & _words(before)) <= len(known & _words(inside))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))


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
