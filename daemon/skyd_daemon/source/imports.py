"""Import statements, one name at a time, and where a person would put a new one."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import libcst as cst
from libcst.helpers import get_full_name_for_node

from skyd_daemon.source import names
from skyd_daemon.source.parse import ParsedFile

_FILE_MARKER = re.compile(r"#!|#.*coding[:=]")


@dataclass(frozen=True)
class Import:
    """`import module` if `name` is empty, or else `from module import name`."""

    module: str
    name: str = ""
    alias: str = ""

    @property
    def binding(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def clause(self) -> str:
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")

    @property
    def group(self) -> int:
        """`__future__`, the standard library, other packages, then relative imports."""
        if self.module == "__future__":
            return 0
        return (
            3 if self.module.startswith(".") else 1 if self.module.partition(".")[0] in sys.stdlib_module_names else 2
        )

    @property
    def order(self) -> tuple[int, bool, str]:
        return self.group, bool(self.name), self.module.lower()

    def binds_as(self, other: "Import") -> bool:
        """`import os` and `import os.path` give `os` the same meaning."""
        plain = not (self.name or self.alias or other.name or other.alias)
        return self == other or (plain and self.binding == other.binding)

    def __str__(self) -> str:
        return f"from {self.module} import {self.clause}" if self.name else f"import {self.clause}"


def imports_in(node: cst.CSTNode) -> Iterator[Import]:
    """The imports of a statement or module, outside its functions and classes."""
    for each in names.walk(node, (*names.SCOPES, cst.BaseExpression)):
        if isinstance(each, cst.Import):
            yield from (Import(alias.evaluated_name, "", alias.evaluated_alias or "") for alias in each.names)
        elif isinstance(each, cst.ImportFrom):
            module = "." * len(each.relative) + ((each.module and get_full_name_for_node(each.module)) or "")
            if isinstance(each.names, cst.ImportStar):
                yield Import(module, "*")
            else:
                yield from (Import(module, alias.evaluated_name, alias.evaluated_alias or "") for alias in each.names)


def at_run_time(file: ParsedFile) -> set[Import]:
    """The file's imports, less those under `if TYPE_CHECKING` or `if __name__ == "__main__"`."""
    tests = {top: file.module.code_for_node(top.test) for top in file.module.body if isinstance(top, cst.If)}
    skipped = {top for top, test in tests.items() if "TYPE_CHECKING" in test or "__name__" in test}
    return {each for top in file.module.body if top not in skipped for each in imports_in(top)}


def is_import(statement: cst.CSTNode) -> bool:
    lines = statement.body if isinstance(statement, cst.SimpleStatementLine) else ()
    return bool(lines) and all(isinstance(each, (cst.Import, cst.ImportFrom)) for each in lines)


def statements(imports: list[Import]) -> list[str]:
    """Import lines in the usual order, one for each module, with a blank line between groups."""
    lines: list[str] = []
    previous = None
    for each in sorted(set(imports), key=lambda each: (each.order, each.clause)):
        if previous and each.name and previous.name and previous.module == each.module:
            lines[-1] += f", {each.clause}"
        else:
            lines += ["", str(each)] if previous and previous.group != each.group else [str(each)]
        previous = each
    return lines


def place(file: ParsedFile, wanted: list[Import]) -> Iterator[tuple[range, list[str]]]:
    """Yield the lines of the file to replace, often none, and what replaces them."""
    if not wanted:
        return
    documented = file.module.get_docstring(clean=False) is not None
    body = file.module.body[documented:]
    block = body[: next(index for index, each in enumerate(body) if not is_import(each))]
    if not block:
        yield _first_imports(file, body[0], wanted)
        return
    for module, is_from in dict.fromkeys(
        (each.module, bool(each.name)) for each in sorted(wanted, key=lambda each: each.order)
    ):
        same = [each for each in wanted if (each.module, bool(each.name)) == (module, is_from)]
        yield _merged(file, block, same) or _inserted(file, block, same)


def _first_imports(file: ParsedFile, statement: cst.BaseStatement, wanted: list[Import]) -> tuple[range, list[str]]:
    """They go below the file's heading, and above this statement, which is the first after it."""
    start = above_comments(file, statement)
    end_of_heading = start
    while end_of_heading and not file.lines[end_of_heading - 1].strip():
        end_of_heading -= 1
    gap = 2 if isinstance(statement, (cst.FunctionDef, cst.ClassDef)) else 1
    if not end_of_heading:
        return range(start, start), [*statements(wanted), *[""] * gap]
    blanks_lacking = gap - (start - end_of_heading)
    return range(end_of_heading, end_of_heading), ["", *statements(wanted), *[""] * blanks_lacking]


def _merged(
    file: ParsedFile, block: Sequence[cst.BaseStatement], wanted: list[Import]
) -> tuple[range, list[str]] | None:
    for statement in block:
        present, span = list(imports_in(statement)), file.span(statement)
        line = file.lines[span.start].rstrip("\r\n")
        if wanted[0].name and present[0].name != "*" and [line] == statements(present):
            merged = statements(present + wanted)
            if len(merged) == 1:
                return span, merged
    return None


def _inserted(file: ParsedFile, block: Sequence[cst.BaseStatement], wanted: list[Import]) -> tuple[range, list[str]]:
    new, lines = wanted[0], statements(wanted)
    firsts = [(next(imports_in(statement)), statement) for statement in block]
    peers = [(first, statement) for first, statement in firsts if first.group == new.group]
    earlier = [statement for first, statement in peers or firsts if first.order <= new.order]
    if earlier:
        end = file.span(earlier[-1]).stop
        return range(end, end), lines if peers else ["", *lines]
    start = above_comments(file, (peers or firsts)[0][1])
    return range(start, start), lines if peers else [*lines, ""]


def above_comments(file: ParsedFile, statement: cst.CSTNode) -> int:
    """The index of the line before which something goes that must come before this statement.

    The comments that touch a statement are its own, and stay with it, unless they head the file.
    """
    start = file.span(statement).start
    # A line of a string above may look like a comment, so go no higher than the statement's leading lines.
    is_first = statement is file.module.body[0]
    leading = file.module.header if is_first else getattr(statement, "leading_lines", ())
    own = len(list(takewhile(lambda line: line.comment, reversed(leading))))
    if is_first:
        earlier = [line.comment.value for line in leading[: len(leading) - own] if line.comment]
        heads_file = all(_FILE_MARKER.match(each) for each in earlier)
    else:
        follows_docstring = statement is file.module.body[1] and file.module.get_docstring() is not None
        heads_file = follows_docstring and own == len(leading)
    return start if heads_file else start - own
