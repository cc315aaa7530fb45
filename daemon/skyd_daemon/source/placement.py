"""Decides where in a file new imports and helpers go, as a person would place them."""

import re
from collections.abc import Sequence
from itertools import takewhile

from skyd_daemon.source import imports
from skyd_daemon.source.imports import Import
from skyd_daemon.source.line_edits import LineEdit
from skyd_daemon.source.parse import ParsedFile
from skyd_daemon.source.statements import Statement

# A shebang line, or a declaration of the file's encoding.
_FILE_MARKER = re.compile(r"#!|#.*coding[:=]")


def add_imports(file: ParsedFile, new: list[Import]) -> list[LineEdit]:
    """Return the edits that add imports to those at the top of a file."""
    if not new:
        return []
    statements = file.statements
    if file.docstring is not None:
        statements = statements[1:]
    import_block = list(takewhile(imports.is_import_line, statements))
    if not import_block:
        return [_start_import_block(file, statements[0], new)]

    by_statement: dict[tuple[str, bool], list[Import]] = {}
    for imported in sorted(new, key=lambda imported: imported.sort_key):
        by_statement.setdefault((imported.module, imported.is_from), []).append(imported)
    return [
        _extend_line(file, import_block, from_one_module) or _insert_line(file, import_block, from_one_module)
        for from_one_module in by_statement.values()
    ]


def _start_import_block(file: ParsedFile, first_statement: Statement, new: list[Import]) -> LineEdit:
    """Put a file's first imports below its heading, which is any docstring and opening comments."""
    statement_start = index_above(file, first_statement)
    heading_end = statement_start
    while heading_end > 0 and not file.lines[heading_end - 1].strip():
        heading_end -= 1
    lines = imports.to_lines(new)
    blanks_wanted = 2 if first_statement.is_definition else 1
    if heading_end == 0:
        return LineEdit.insertion(statement_start, lines + [""] * blanks_wanted)
    blanks_missing = max(0, blanks_wanted - (statement_start - heading_end))
    return LineEdit.insertion(heading_end, ["", *lines] + [""] * blanks_missing)


def _extend_line(file: ParsedFile, import_block: Sequence[Statement], new: list[Import]) -> LineEdit | None:
    """Add names to a `from` line of the same module, if there is one that can be rewritten without losing anything."""
    if not new[0].is_from:
        return None
    for statement in import_block:
        present = list(imports.imports_in(statement.node))
        span = statement.span()
        line = file.lines[span.start].rstrip("\r\n")
        # A line that differs from how it would be written here has a comment, or an order or a layout of its own.
        if present[0].is_star or imports.to_lines(present) != [line]:
            continue
        merged = imports.to_lines(present + new)
        if len(merged) == 1:
            return LineEdit(span.start, span.stop, merged)
    return None


def _insert_line(file: ParsedFile, import_block: Sequence[Statement], new: list[Import]) -> LineEdit:
    """Insert imports of one module in sorted order: within their group if the file has it, or else as a new group."""
    first_imports = {statement: next(imports.imports_in(statement.node)) for statement in import_block}
    same_group = [statement for statement in import_block if first_imports[statement].group == new[0].group]
    neighbours = same_group or import_block
    separator = [] if same_group else [""]

    lines = imports.to_lines(new)
    earlier = [statement for statement in neighbours if first_imports[statement].sort_key <= new[0].sort_key]
    if earlier:
        return LineEdit.insertion(earlier[-1].span().stop, separator + lines)
    return LineEdit.insertion(index_above(file, neighbours[0]), lines + separator)


def index_above(file: ParsedFile, statement: Statement) -> int:
    """Return the line index at which to insert code that must come before a module-level statement.

    The comments directly above a statement belong to it, so the new code goes above them too. The exception is a
    comment that opens the file, such as a licence, which stays at the top.
    """
    start = statement.span().start
    # The lines come from the tree, since in the text the last line of a string may look like a comment.
    is_first = statement is file.statements[0]
    lines_above = statement.lines_above
    attached_comments = len(list(takewhile(lambda line: line.comment, reversed(lines_above))))
    detached_lines = lines_above[: len(lines_above) - attached_comments]
    if is_first:
        comments_open_file = all(_FILE_MARKER.match(line.comment.value) for line in detached_lines if line.comment)
    else:
        follows_docstring = statement is file.statements[1] and file.docstring is not None
        comments_open_file = follows_docstring and not detached_lines
    return start if comments_open_file else start - attached_comments
