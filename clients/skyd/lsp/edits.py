"""The least edits that turn one text into another, in whole lines."""

import difflib

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from skyd_protocol.outline import lines_of


def between(before: str, after: str, codec: PositionCodec) -> list[lsp.TextEdit]:
    old, new = lines_of(before), lines_of(after)

    def start_of(line: int) -> lsp.Position:
        if line == len(old) and old and old[-1][-1] not in "\r\n":
            return lsp.Position(line - 1, codec.client_num_units(old[-1]))
        return lsp.Position(line, 0)

    return [
        lsp.TextEdit(lsp.Range(start_of(start), start_of(stop)), "".join(new[first:end]))
        for kind, start, stop, first, end in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
