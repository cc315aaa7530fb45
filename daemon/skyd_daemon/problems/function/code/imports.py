"""Import statements, one name at a time, and where a person would put a new one."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst
from libcst.helpers import get_full_name_for_node

from skyd_daemon.problems.function.code import names
from skyd_daemon.problems.function.code.files import File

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


def at_run_time(file: File) -> set[Import]:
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


def place(file: File, wanted: list[Import]) -> Iterator[tuple[range, list[str]]]:
    """Yield the lines of the file to replace, often none, and what replaces them."""
    if not wanted:
        return
    documented = file.module.get_docstring(clean=False) is not None
    body = file.module.body[documented:]
    block = body[: next(index for index, each in enumerate(body) if not is_import(each))]
    if not block:
        if documented:
            end = file.span(file.module.body[0]).stop
            yield range(end, end), ["", *statements(wanted), *([""] * 2 if file.lines[end].strip() else [])]
        else:
            start = above_comments(file, body[0])
            gap = 2 if isinstance(body[0], (cst.FunctionDef, cst.ClassDef)) else 1
            yield range(start, start), [*statements(wanted), *[""] * gap]
        return
    for module, is_from in dict.fromkeys(
        (each.module, bool(each.name)) for each in sorted(wanted, key=lambda each: each.order)
    ):
        same = [each for each in wanted if (each.module, bool(each.name)) == (module, is_from)]
        yield _merged(file, block, same) or _inserted(file, block, same)


def _merged(file: File, block: Sequence[cst.BaseStatement], wanted: list[Import]) -> tuple[range, list[str]] | None:
    for statement in block:
        present, span = list(imports_in(statement)), file.span(statement)
        line = file.lines[span.start].rstrip("\r\n")
        if wanted[0].name and present[0].name != "*" and [line] == statements(present):
            merged = statements(present + wanted)
            if len(merged) == 1:
                return span, merged
    return None


def _inserted(file: File, block: Sequence[cst.BaseStatement], wanted: list[Import]) -> tuple[range, list[str]]:
    new, lines = wanted[0], statements(wanted)
    firsts = [(next(imports_in(statement)), statement) for statement in block]
    peers = [(first, statement) for first, statement in firsts if first.group == new.group]
    earlier = [statement for first, statement in peers or firsts if first.order <= new.order]
    if earlier:
        end = file.span(earlier[-1]).stop
        return range(end, end), lines if peers else ["", *lines]
    start = file.span((peers or firsts)[0][1]).start
    return range(start, start), lines if peers else [*lines, ""]


def above_comments(file: File, statement: cst.CSTNode) -> int:
    """The index of the line before which something goes that must come before this statement."""
    index = file.span(statement).start
    while (
        index
        and file.lines[index - 1].startswith("#")
        and not (index <= 2 and _FILE_MARKER.match(file.lines[index - 1]))
    ):
        index -= 1
    return index
