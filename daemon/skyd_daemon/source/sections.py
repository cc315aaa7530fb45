"""Finds and applies what a rewrite changes beyond its function's body. `skyd_protocol.rewrites` has the format."""

import contextlib
import posixpath
import sys
from collections.abc import Iterator

import libcst as cst

from skyd_daemon.source import definitions, dependencies, imports, layout, names, parse
from skyd_daemon.source.beyond_body import normalised
from skyd_daemon.source.imports import Import
from skyd_daemon.source.parse import ParsedFile
from skyd_daemon.source.statements import Statement
from skyd_daemon.source_api import ApplySection, EditableFile, FindSections
from skyd_protocol import rewrites
from skyd_protocol.errors import BadProblem, Refused
from skyd_protocol.fixes import EvolveAgain
from skyd_protocol.rewrites import Section


def find_sections(request: FindSections) -> list[Section]:
    """A reply need not say in which file a definition is. Where several have the name, the first counts."""
    pieces = [(section.file, section.new) for section in request.inherited]
    for block in request.blocks:
        unplaced, sections = rewrites.split(block)
        pieces += [("", unplaced), *((posixpath.normpath(section.file), section.new) for section in sections)]
    given: list[tuple[str, Statement]] = []
    for file, code in pieces:
        with contextlib.suppress(BadProblem):  # it is no Python, or the function's own extraction will report it
            given += [(file, statement) for statement in parse.parse(code, "").with_default_indent().statements]

    sections, taken = [], set[str]()
    editable_names = {name for editable in request.files for name in editable.names}
    for editable in request.files:
        wanted = [
            statement
            for file, statement in given
            if file == editable.file or (not file and not statement.binds & taken)
        ]
        own_last = sorted(given, key=lambda entry: entry[0] == editable.file)
        others = [statement for _, statement in own_last if statement.binds.isdisjoint(editable_names)]
        if new := _changed_code(editable, wanted, others):
            sections.append(Section(editable.file, definitions.replaced_by(editable.text, new), new))
        taken.update(editable.names)
    return sections


def _changed_code(editable: EditableFile, statements: list[Statement], others: list[Statement]) -> str:
    """Return the editable definitions that differ from the file's, with the imports and new helpers that they use."""
    file = parse.parse(editable.text, editable.file)
    changed = list(filter(None, (_changed_part(node, editable, file) for node in _latest_of(statements))))
    if not changed:
        return ""

    new = {other.binds: other for other in others if other.binds and other.binds.isdisjoint(file.globals)}
    helpers = dependencies.statements_for(names.free(*changed), [each for each in new.values() if not each.has_import])
    undefined = names.free(*changed, *helpers) - file.globals - names.bound(*helpers)
    needed = {each.binding: each for each in _imports_among(others) if each.binding in undefined}
    used_as_modules = {name.partition(".")[0] for code in (*changed, *helpers) for name in names.dotted(code)}
    forgotten = [Import(module) for module in (undefined - needed.keys()) & used_as_modules & sys.stdlib_module_names]
    import_lines = "".join(f"{line}\n" for line in imports.to_lines([*needed.values(), *forgotten]))
    return "\n\n".join(filter(None, [import_lines, definitions.as_code([*helpers, *changed], file.default_indent)]))


def _latest_of(statements: list[Statement]) -> list[cst.BaseStatement]:
    """A later definition replaces an earlier one. A class may come in parts, so there that goes by member."""
    latest: dict[frozenset[str], cst.BaseStatement] = {}
    for statement in statements:
        if statement.has_import:
            continue
        earlier, node = latest.get(statement.binds), statement.node
        if isinstance(earlier, cst.ClassDef) and isinstance(node, cst.ClassDef):
            members = definitions.members_of(node)
            replaced = [definitions.namesake_of(member, earlier) for member in members]
            members = [member for member in definitions.members_of(earlier) if member not in replaced] + members
            node = definitions.bare_class(node, members) if members else node
        latest[statement.binds] = node
    return list(latest.values())


def _imports_among(statements: list[Statement]) -> Iterator[Import]:
    for statement in filter(imports.is_import_line, statements):
        yield from imports.imports_in(statement.node)


def _changed_part(new: cst.BaseStatement, editable: EditableFile, file: ParsedFile) -> cst.BaseStatement | None:
    """Of a class, only the members count that are editable, and the new ones that those use."""
    binds = names.bound(new)
    old = next((other.node for other in file.statements[::-1] if other.binds & binds), None)
    if not (isinstance(new, cst.ClassDef) and isinstance(old, cst.ClassDef)):
        is_editable = old and binds <= set(editable.names)
        return new if old and is_editable and _without_docstring(old) != _without_docstring(new) else None

    changed, added = [], []
    for member in definitions.members_of(new):
        namesake = definitions.namesake_of(member, old)
        is_editable = all(f"{old.name.value}.{name}" in editable.names for name in names.bound(member))
        if namesake is None:
            added.append(member)
        elif is_editable and _without_docstring(namesake) != _without_docstring(member):
            changed.append(member)
    for member in changed:  # the list grows meanwhile
        used = names.attributes(member) | names.mentioned(member)
        changed += [other for other in added if other not in changed and names.bound(other) & used]
    changed.sort(key=definitions.members_of(new).index)
    return definitions.bare_class(old, changed) if changed else None


def _without_docstring(statement: cst.BaseStatement) -> str:
    """A model often repeats a helper without it, and means no change."""
    if isinstance(statement, cst.FunctionDef) and statement.get_docstring() is not None and statement.body.body[1:]:
        statement = statement.with_changes(body=statement.body.with_changes(body=statement.body.body[1:]))
    return normalised(statement)


def apply_section(request: ApplySection) -> str:
    section = request.section
    present = layout.fingerprint(definitions.replaced_by(request.text, section.old or section.new))
    if present != layout.fingerprint(section.old):
        raise Refused(
            f"What the candidate changes in {section.file} has been edited since the search started.", EvolveAgain()
        )
    return definitions.with_definitions(request.text, section.new)
