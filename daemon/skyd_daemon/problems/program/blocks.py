"""Evolve blocks: where a source has them, only the lines between their markers may change."""

import io
import re
from collections import Counter

from skyd_daemon.errors import Unusable

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"

_MARKER = re.compile(r"^[^\w\n]*(?:REM )?EVOLVE-BLOCK-(START|END)\b.*\n?", re.MULTILINE)


def marked(source: str) -> list[range]:
    """The offsets of the text inside each block. Raises `Unusable` for markers that do not pair up."""
    markers = list(_MARKER.finditer(source)) if "EVOLVE-BLOCK-" in source else []
    for index, marker in enumerate(markers):
        is_start = marker[1] == "START"
        if is_start != (index % 2 == 0) or (is_start and marker is markers[-1]):
            line = source.count("\n", 0, marker.start()) + 1
            raise Unusable(f"The marker on line {line} has no partner: each {START} needs one {END}.")
    return [range(start.end(), end.start()) for start, end in zip(markers[::2], markers[1::2], strict=True)]


def editable(source: str) -> list[range]:
    return marked(source) or [range(len(source))]


def enforced(parent: str, offered: str) -> str:
    """The parent, with the offered program's code in its blocks."""
    ours = marked(parent)
    if not ours:
        marked(offered)
        return offered
    contents = [offered[each.start : each.stop] for each in marked(offered)]
    if not contents and len(ours) == 1:
        contents = [_between(parent[: ours[0].start], parent[ours[0].stop :], offered)]
    if len(contents) != len(ours):
        raise Unusable(f"The reply has {len(contents)} of the {len(ours)} evolve blocks. Keep every marker line.")
    for region, content in zip(reversed(ours), reversed(contents), strict=True):
        ending = "\r\n" if parent[: region.start].endswith("\r\n") else "\n"
        lines = "".join(line.rstrip("\r\n") + ending for line in _lines(content))
        parent = parent[: region.start] + lines + parent[region.stop :]
    return parent


def left_out(offered: str, kept: str) -> tuple[list[str], list[str]]:
    """The lines that an offered program would have added to the one that was `kept` of it, and removed from that."""
    theirs, ours = _significant_lines(offered), _significant_lines(kept)
    return list(theirs - ours), list(ours - theirs) if marked(offered) else []


def _significant_lines(source: str) -> Counter[str]:
    return Counter(line.strip() for line in _lines(_MARKER.sub("", source)) if line.strip())


def _between(head: str, tail: str, offered: str) -> str:
    """For a reply that dropped the markers: what lies between the lines that stood beside them, if it has those."""
    lines = _lines(offered)
    bare = [line.rstrip() for line in lines]
    before, after = ([line.rstrip() for line in _lines(part) if line.strip()] for part in (head, tail))
    start = next((bare.index(line) + 1 for line in before[-2:-1] if line in bare), 0)
    end = next((bare.index(line, start) for line in after[1:2] if line in bare[start:]), len(lines))
    return "".join(lines[start:end]).strip("\n")


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
