"""Evolve blocks: where a source has them, only the lines between their markers may change."""

import io
import re
from collections import Counter

from skyd_daemon.errors import Unusable

START = "EVOLVE-BLOCK-START"
END = "EVOLVE-BLOCK-END"

_MARKER = re.compile(r"^[^\w\n]*(?:REM )?EVOLVE-BLOCK-(START|END)\b.*\n?", re.MULTILINE)


def marked(source: str) -> list[range]:
    """The offsets of the text inside each block. Raises `Unusable` for markers that do not pair up."""
    if "EVOLVE-BLOCK-" not in source:  # far quicker than the pattern
        return []
    regions = []
    start: re.Match[str] | None = None
    for marker in _MARKER.finditer(source):
        if marker[1] == "START" and start is None:
            start = marker
        elif marker[1] == "END" and start is not None:
            regions.append(range(start.end(), marker.start()))
            start = None
        else:
            raise _unpaired(source, marker)
    if start is not None:
        raise _unpaired(source, start)
    return regions


def _unpaired(source: str, marker: re.Match[str]) -> Unusable:
    line = source.count("\n", 0, marker.start()) + 1
    return Unusable(f"The marker on line {line} has no partner: each {START} needs one {END}.")


def editable(source: str) -> list[range]:
    """The parts that may change: its blocks, or all of it if it has none."""
    return marked(source) or [range(len(source))]


def enforced(parent: str, reply: str) -> str:
    """The parent, with the code from the reply's blocks in its own."""
    regions = marked(parent)
    contents = [reply[region.start : region.stop] for region in marked(reply)]
    if not regions:
        return reply
    if not contents and len(regions) == 1:
        contents = [_guess_block(parent[: regions[0].start], parent[regions[0].stop :], reply)]
    if len(contents) != len(regions):
        raise Unusable(f"The reply has {len(contents)} of the {len(regions)} evolve blocks. Keep every marker line.")

    result = parent
    for region, content in zip(reversed(regions), reversed(contents), strict=True):
        line_end = "\r\n" if parent[: region.start].endswith("\r\n") else "\n"
        block = "".join(line.rstrip("\r\n") + line_end for line in _lines(content))
        result = result[: region.start] + block + result[region.stop :]
    return result


def left_out(reply: str, kept: str) -> tuple[list[str], list[str]]:
    """The lines that the reply adds outside the blocks, and those that it removes there.

    A reply without markers may be just a block's contents, so it removes nothing.
    """
    reply_lines, kept_lines = _significant_lines(reply), _significant_lines(kept)
    added = list(reply_lines - kept_lines)
    removed = list(kept_lines - reply_lines) if marked(reply) else []
    return added, removed


def _significant_lines(source: str) -> Counter[str]:
    return Counter(line.strip() for line in _lines(_MARKER.sub("", source)) if line.strip())


def _guess_block(head: str, tail: str, reply: str) -> str:
    """The block's contents in a reply that dropped the markers: what lies between the lines that stood beside them."""
    lines = _lines(reply)
    stripped = [line.rstrip() for line in lines]
    # The head ends with the start marker, and the tail begins with the end marker.
    above = [line.rstrip() for line in _lines(head) if line.strip()][:-1]
    below = [line.rstrip() for line in _lines(tail) if line.strip()][1:]
    start, end = 0, len(lines)
    if above and above[-1] in stripped:
        start = stripped.index(above[-1]) + 1
    if below and below[0] in stripped[start:]:
        end = stripped.index(below[0], start)
    return "".join(lines[start:end]).strip("\n")


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
