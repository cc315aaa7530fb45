"""Puts new versions of some definitions into a file's text. Every other line stays as it was, byte for byte."""

import libcst as cst

from skyd_daemon.source import imports, layout, names, parse, placement
from skyd_daemon.source.beyond_body import class_heading, has_no_effect, is_inert, normalised
from skyd_daemon.source.line_edits import LineEdit, apply_edits
from skyd_daemon.source.parse import ParsedFile
from skyd_daemon.source.statements import Statement
from skyd_protocol.errors import Refused

_GIVE_WHOLE_FILE = "Give the whole file, so that its place is clear."


def with_definitions(text: str, code: str) -> str:
    """Each definition in `code` replaces its namesake, or is added. A class may hold only the members that change.

    Raises `Refused` where it is not clear what a statement replaces.
    """
    file, given = parse.parse(text, "The file"), parse.parse(code, "The rewrite").with_default_indent()
    present_imports = imports.at_run_time(file)
    edits: list[LineEdit] = []
    new_imports, new_statements = [], []
    for statement in given.statements:
        if imports.is_import_line(statement):
            new_imports += [new for new in imports.imports_in(statement.node) if new not in present_imports]
        elif is_inert(statement) or _has_twin(statement, file):
            continue
        elif not statement.binds:
            raise Refused(
                f"The rewrite runs `{statement.text.strip().splitlines()[-1][:60]}` on import. {_GIVE_WHOLE_FILE}"
            )
        elif statement.binds.isdisjoint(file.globals):
            new_statements.append(statement)
        else:
            edits += _replacing(statement, file)

    for imported in new_imports:
        if imported.binding in file.globals and not any(map(imported.binds_same_as, imports.in_file(file))):
            raise Refused(f"The rewrite gives {imported.binding} another meaning. {_GIVE_WHOLE_FILE}")
    if new_statements:
        edits.append(_adding(new_statements, file, min((edit.start for edit in edits), default=len(file.lines))))
    return apply_edits(file.lines, [*placement.add_imports(file, new_imports), *edits])


def replaced_by(text: str, code: str) -> str:
    """Return the file's own versions of the definitions in `code`, in the same form."""
    file = parse.parse(text, "The file").with_default_indent()
    olds: list[cst.BaseStatement] = []
    for statement in parse.parse(code, "The rewrite").statements:
        if imports.is_import_line(statement):
            continue
        for old in (other.node for other in file.statements if other.binds & statement.binds):
            if isinstance(old, cst.ClassDef) and isinstance(statement.node, cst.ClassDef):
                members = [namesake_of(member, old) for member in members_of(statement.node)]
                olds += [bare_class(old, list(filter(None, members)))] if any(members) else []
            else:
                olds.append(old)
    return as_code(olds, file.default_indent)


def as_code(statements: list[cst.BaseStatement], indent: str) -> str:
    bare = [statement.with_changes(leading_lines=()) for statement in statements]
    return "".join(f"{line}\n" for line in layout.to_lines(bare, indent))


def members_of(owner: cst.ClassDef) -> list[cst.BaseStatement]:
    return [member for member in owner.body.body if isinstance(member, cst.BaseStatement) and names.bound(member)]


def bare_class(owner: cst.ClassDef, members: list[cst.BaseStatement]) -> cst.ClassDef:
    first, *others = members
    return cst.ClassDef(owner.name, cst.IndentedBlock([first.with_changes(leading_lines=()), *others]))


def namesake_of(member: cst.BaseStatement, owner: cst.ClassDef) -> cst.BaseStatement | None:
    """A property's getter and setter, and overloads, differ in their decorators."""
    namesakes = [other for other in members_of(owner) if names.bound(other) & names.bound(member)]
    namesakes = [other for other in namesakes if _accessor_of(other) == _accessor_of(member)]
    alike = [other for other in namesakes if _decorators_of(other) == _decorators_of(member)]
    return (alike or namesakes)[-1] if namesakes else None


def _accessor_of(member: cst.BaseStatement) -> str:
    texts = [names.code(decorator.decorator) for decorator in getattr(member, "decorators", ())]
    return next((text for text in texts if text.endswith((".setter", ".deleter"))), "")


def _decorators_of(member: cst.BaseStatement) -> list[str]:
    return [normalised(decorator.decorator) for decorator in getattr(member, "decorators", ())]


def _has_twin(statement: Statement, file: ParsedFile) -> bool:
    namesakes = [other for other in file.statements if other.binds == statement.binds]
    return any(normalised(other.node) == normalised(statement.node) for other in namesakes)


def _replacing(statement: Statement, file: ParsedFile) -> list[LineEdit]:
    new = statement.node
    olds = [other for other in file.statements if other.binds & statement.binds]
    olds = [old for old in olds if "overload" not in " ".join(_decorators_of(old.node))] or olds
    if len(olds) > 1 or not olds[0].binds <= statement.binds:
        raise Refused(f"The file sets {min(statement.binds & file.globals)} in several steps. {_GIVE_WHOLE_FILE}")
    (old,) = olds
    if isinstance(new, cst.ClassDef) and isinstance(old.node, cst.ClassDef):
        is_same_class = class_heading(new) in ([], class_heading(old.node))
        if is_same_class and isinstance(old.node.body, cst.IndentedBlock):
            return _replacing_members(new, old, old.node, file)
    return [_in_place_of(old.span(), new, file, margin="")]


def _replacing_members(new: cst.ClassDef, statement: Statement, old: cst.ClassDef, file: ParsedFile) -> list[LineEdit]:
    first_line = file.lines[statement.span(old.body.body[0]).start]
    margin = first_line[: len(first_line) - len(first_line.lstrip())]
    old_code = set(map(normalised, old.body.body))
    for part in new.body.body:
        if not (names.bound(part) or has_no_effect(part) or normalised(part) in old_code):
            raise Refused(f"The rewrite runs code in the body of {new.name.value}. {_GIVE_WHOLE_FILE}")

    edits, added = [], []
    for member in members_of(new):
        namesake = namesake_of(member, old)
        if namesake is None:
            added.append(member)
        elif not names.bound(namesake) <= names.bound(member):
            raise Refused(f"The file sets {min(names.bound(member))} along with other names. {_GIVE_WHOLE_FILE}")
        elif normalised(namesake) != normalised(member):
            span = statement.span(namesake)
            if needed := [other for other in added if names.bound(other) & names.mentioned(member)]:
                edits.append(LineEdit.insertion(span.start, layout.to_lines(needed, file.default_indent, margin)))
                added = [other for other in added if other not in needed]
            edits.append(_in_place_of(span, member, file, margin))
    if added:
        edits.append(
            LineEdit.insertion(statement.span().stop, ["", *layout.to_lines(added, file.default_indent, margin)])
        )
    return edits


def _in_place_of(span: range, new: cst.BaseStatement, file: ParsedFile, margin: str) -> LineEdit:
    """The comments above the old definition stay."""
    lines = layout.to_lines([new.with_changes(leading_lines=())], file.default_indent, margin)
    return LineEdit(span.start, span.stop, lines)


def _adding(new: list[Statement], file: ParsedFile, first_edited_line: int) -> LineEdit:
    """They go above the first definition that changes, unless the import needs something for them that comes later."""
    needed = {name for statement in new if not isinstance(statement.node, cst.FunctionDef) for name in statement.free}
    lines = layout.to_lines([statement.node for statement in new], file.default_indent)
    for number, statement in enumerate(file.statements):
        is_late_enough = not any(later.binds & needed for later in file.statements[number:])
        if is_late_enough and statement.start + statement.text.count("\n") > first_edited_line:
            return LineEdit.insertion(placement.index_above(file, statement), [*lines, "", ""])
    return LineEdit.insertion(len(file.lines), ["", "", *lines])
