"""Reads import statements as one record for each imported name, and writes such records as statements."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import libcst as cst
from libcst.helpers import get_full_name_for_node

from skyd_daemon.source import names
from skyd_daemon.source.parse import ParsedFile
from skyd_daemon.source.statements import Statement


class ImportGroup(IntEnum):
    """The sections of a file's imports, in their usual order."""

    FUTURE = 0
    STANDARD_LIBRARY = 1
    OTHER_PACKAGES = 2
    RELATIVE = 3


@dataclass(frozen=True)
class Import:
    """One imported name: `from module import name`, or `import module` if `name` is empty."""

    module: str
    name: str = ""
    alias: str = ""

    @property
    def binding(self) -> str:
        """The variable that it defines."""
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def clause(self) -> str:
        """Its code after the word `import`."""
        imported = self.name or self.module
        return f"{imported} as {self.alias}" if self.alias else imported

    @property
    def is_from(self) -> bool:
        return bool(self.name)

    @property
    def is_star(self) -> bool:
        return self.name == "*"

    @property
    def group(self) -> ImportGroup:
        if self.module == "__future__":
            return ImportGroup.FUTURE
        if self.module.startswith("."):
            return ImportGroup.RELATIVE
        if self.module.partition(".")[0] in sys.stdlib_module_names:
            return ImportGroup.STANDARD_LIBRARY
        return ImportGroup.OTHER_PACKAGES

    @property
    def sort_key(self) -> tuple[ImportGroup, bool, str]:
        """Imports are sorted by group, then `import` before `from`, then by module."""
        return self.group, self.is_from, self.module.lower()

    def binds_same_as(self, other: "Import") -> bool:
        """Return whether both give one variable the same value, as `import os` and `import os.path` do."""
        if self.name or self.alias or other.name or other.alias:
            return self == other
        return self.binding == other.binding

    def __str__(self) -> str:
        return f"from {self.module} import {self.clause}" if self.is_from else f"import {self.clause}"


def imports_in(root: cst.CSTNode) -> Iterator[Import]:
    """Yield the imports of a statement, apart from those in its functions and classes."""
    for node in names.walk(root, stop_at=(*names.SCOPES, cst.BaseExpression)):
        if isinstance(node, cst.Import):
            for alias in node.names:
                yield Import(alias.evaluated_name, alias=alias.evaluated_alias or "")
        elif isinstance(node, cst.ImportFrom):
            yield from _names_imported_from(node)


def _names_imported_from(statement: cst.ImportFrom) -> list[Import]:
    module = "." * len(statement.relative)
    if statement.module:
        module += get_full_name_for_node(statement.module) or ""
    if isinstance(statement.names, cst.ImportStar):
        return [Import(module, "*")]
    return [Import(module, alias.evaluated_name, alias.evaluated_alias or "") for alias in statement.names]


def in_file(file: ParsedFile) -> list[Import]:
    """Return the file's imports, apart from those in its functions and classes."""
    importing = [statement for statement in file.statements if statement.has_import]
    return [imported for statement in importing for imported in imports_in(statement.node)]


def at_run_time(file: ParsedFile) -> set[Import]:
    """Return the file's imports, apart from those under `if TYPE_CHECKING` or `if __name__ == "__main__"`."""
    found: set[Import] = set()
    for statement in file.statements:
        if not statement.has_import:
            continue
        if isinstance(statement.node, cst.If):
            condition = names.code(statement.node.test)
            if "TYPE_CHECKING" in condition or "__name__" in condition:
                continue
        found.update(imports_in(statement.node))
    return found


def is_import_line(statement: Statement) -> bool:
    """Like `is_import`, for a statement that may not have been parsed."""
    return statement.has_import and is_import(statement.node)


def is_import(statement: cst.CSTNode) -> bool:
    """Return whether a statement is a line that holds nothing but imports."""
    if not isinstance(statement, cst.SimpleStatementLine) or not statement.body:
        return False
    return all(isinstance(part, (cst.Import, cst.ImportFrom)) for part in statement.body)


def to_lines(imports: list[Import]) -> list[str]:
    """Return sorted import statements, with one `from` line for each module and a blank line between groups."""
    lines: list[str] = []
    previous: Import | None = None
    for current in sorted(set(imports), key=lambda imported: (imported.sort_key, imported.clause)):
        if previous and previous.is_from and current.is_from and previous.module == current.module:
            lines[-1] += f", {current.clause}"
        else:
            if previous and previous.group != current.group:
                lines.append("")
            lines.append(str(current))
        previous = current
    return lines
