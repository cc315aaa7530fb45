"""Finds the answer in a reply when the program being searched for is prose, such as a prompt.

Prose may have headings and fenced blocks of its own. So a fence in the reply may either wrap the answer or be a part
of it, and this module tells the two apart.
"""

import re

_PROSE_LANGUAGES = ("text", "txt", "plaintext", "markdown", "md", "prompt")

_FENCE_LINE = re.compile(r" {0,3}(?P<marks>`{3,}|~{3,})[ \t]*(?P<language>[^`\s]*)[^`]*")
_PLACEHOLDER = re.compile(r"\{\w+\}")


def is_prose(language: str) -> bool:
    return language.lower() in _PROSE_LANGUAGES


def extract_text(reply: str, parent: str) -> str:
    """Return what the outermost fence holds if the rest of the reply only wraps it, and otherwise the whole reply."""
    lines = reply.strip().split("\n")
    whole = "\n".join(lines) + "\n"
    for start, line in enumerate(lines):
        if opening := _FENCE_LINE.fullmatch(line):
            return _unwrap(lines, start, opening, parent) or whole
    return whole


def _unwrap(lines: list[str], start: int, opening: re.Match[str], parent: str) -> str | None:
    """Return the text in the fence that opens at line `start`, or None if that fence is only a part of the answer."""
    if opening["language"] and not is_prose(opening["language"]):
        return None
    end = _closing_line(lines, start, opening["marks"])
    inside = "\n".join(lines[start + 1 : end])
    if not inside.strip() or _has_placeholders_only_outside(parent, inside, "\n".join(lines)):
        return None
    before = "\n".join(lines[:start]).strip()
    after = "\n".join(lines[end + 1 :]).strip()
    return f"{inside}\n" if _is_wrapper(opening, before, inside, after, parent) else None


def _closing_line(lines: list[str], start: int, marks: str) -> int:
    """Return the index of the last bare fence that closes no inner fence, or else the number of lines."""
    closing = len(lines)
    depth = 0
    for index in range(start + 1, len(lines)):
        fence = _FENCE_LINE.fullmatch(lines[index])
        if not fence or not fence["marks"].startswith(marks):
            continue
        if fence["language"]:
            depth += 1
        elif depth:
            depth -= 1
        else:
            closing = index
    return closing


def _has_placeholders_only_outside(parent: str, inside: str, reply: str) -> bool:
    """Return whether the reply has some of the parent's placeholders, such as `{question}`, but none in the fence."""
    placeholders = set(_PLACEHOLDER.findall(parent))
    if placeholders.intersection(_PLACEHOLDER.findall(inside)):
        return False
    return any(placeholder in reply for placeholder in placeholders)


def _is_wrapper(opening: re.Match[str], before: str, inside: str, after: str, parent: str) -> bool:
    """Return whether the text around a fence only introduces it. The prompt asks for one line, then a long fence."""
    if len(inside) > len(before) + len(after):
        return True
    if "\n" in before:
        return False
    is_long_fence = len(opening["marks"]) > len("```")
    if is_long_fence or (opening["language"] and not before):
        return True
    if after:
        return False
    # One line, then a short fence: the answer is whichever is more like the parent.
    parent_words = _words(parent)
    return len(parent_words & _words(before)) <= len(parent_words & _words(inside))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))
