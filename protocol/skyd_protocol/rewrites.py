"""The source of a rewrite that changes more than its function.

After the function comes a section for each file. It quotes the definitions that it replaces, so that the source alone
gives a diff, and so that an accept can tell whether the user has edited them since:

    # skyd: in shop/text.py
    #| _STOP = ["a", "the"]
    _STOP = {"a", "the"}
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

_HEADING = re.compile(r"^# skyd: in (.+?)[ \t\r]*\n", re.MULTILINE)
_QUOTE = "#|"


class Section(NamedTuple):
    file: str
    """Its path from the project's root."""
    old: str
    new: str


def heading(file: str) -> str:
    return f"# skyd: in {file}\n"


def joined(function: str, sections: Iterable[Section]) -> str:
    parts = [function]
    for section in sections:
        quoted = "".join(f"{_QUOTE} {line}\n" if line else f"{_QUOTE}\n" for line in section.old.split("\n")[:-1])
        parts.append(heading(section.file) + quoted + section.new)
    return "\n\n".join(parts)


def split(source: str) -> tuple[str, list[Section]]:
    """Return the function with what it adds to its own file, and the sections."""
    function, *rest = _HEADING.split(source)
    sections = []
    for file, body in zip(rest[::2], rest[1::2], strict=True):
        lines = body.rstrip("\n").split("\n")
        count = next((number for number, line in enumerate(lines) if not line.startswith(_QUOTE)), len(lines))
        old = "".join(line.removeprefix(_QUOTE).removeprefix(" ") + "\n" for line in lines[:count])
        sections.append(Section(file, old, "\n".join(lines[count:]) + "\n"))
    return function.rstrip("\n") + "\n" if sections else function, sections


def as_written(source: str) -> str:
    """Return a source without what it quotes."""
    function, sections = split(source)
    return joined(function, [section._replace(old="") for section in sections])


def to_compare(before: str, after: str) -> tuple[str, str]:
    """Return two sources as the sides of a diff. Where only one changes a file, the other has what that replaces."""
    (old_function, olds), (new_function, news) = split(before), split(after)
    unchanged = {section.file: section.old for section in (*olds, *news)}

    def side(function: str, sections: list[Section]) -> str:
        texts = unchanged | {section.file: section.new for section in sections}
        return joined(function, [Section(file, "", text) for file, text in texts.items()])

    return side(old_function, olds), side(new_function, news)
