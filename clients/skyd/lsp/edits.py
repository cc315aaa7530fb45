"""Finds the smallest edits, in whole lines, that turn one text into another."""

import difflib

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from skyd_protocol.outline import lines_of


def between(before: str, after: str, codec: PositionCodec) -> list[lsp.TextEdit]:
    old_lines, new_lines = lines_of(before), lines_of(after)
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
    edits = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            replaced = lsp.Range(_line_start(old_lines, old_start, codec), _line_start(old_lines, old_end, codec))
            edits.append(lsp.TextEdit(replaced, "".join(new_lines[new_start:new_end])))
    return edits


def _line_start(lines: list[str], number: int, codec: PositionCodec) -> lsp.Position:
    """Return where a line starts. No line follows a last line without a line end, so that line's end is used."""
    if lines and number == len(lines) and not lines[-1].endswith(("\r", "\n")):
        return lsp.Position(number - 1, codec.client_num_units(lines[-1]))
    return lsp.Position(number, 0)
