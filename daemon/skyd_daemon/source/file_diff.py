"""Turns the difference between two versions of a file into a section of a rewrite."""

import libcst as cst

from skyd_daemon.source import definitions, imports, names, parse
from skyd_daemon.source.beyond_body import class_heading, is_inert, normalised
from skyd_daemon.source_api import DiffDefinitions
from skyd_protocol.errors import Refused
from skyd_protocol.rewrites import Section


def diff_definitions(request: DiffDefinitions) -> Section | None:
    old = parse.parse(request.before, request.file).with_default_indent()
    new = parse.parse(request.after, request.file).with_default_indent()
    unchanged = {normalised(statement.node) for statement in old.statements}
    classes = {each.node.name.value: each.node for each in old.statements if isinstance(each.node, cst.ClassDef)}
    present_imports = imports.at_run_time(old)
    new_imports = []
    changed: list[cst.BaseStatement] = []
    only_adds = True
    for statement in new.statements:
        node = statement.node
        if normalised(node) in unchanged or is_inert(statement) or statement.binds == {request.function}:
            continue
        if imports.is_import_line(statement):
            new_imports += [imported for imported in imports.imports_in(node) if imported not in present_imports]
        elif isinstance(node, cst.ClassDef) and (earlier := classes.get(node.name.value)):
            if class_heading(node) != class_heading(earlier):
                if not class_heading(node):
                    raise Refused(f"The class {node.name.value} has lost its bases or decorators. Keep those.")
                changed.append(node)
                only_adds = False
            elif members := _changed_members(node, earlier, request.function):
                changed.append(definitions.bare_class(earlier, members))
                only_adds &= all(_is_new_helper(member, earlier, request.function) for member in members)
        else:
            changed.append(node)
            only_adds &= bool(statement.binds) and statement.binds.isdisjoint(old.globals)
    only_adds &= all(imported.binding not in old.globals for imported in new_imports)

    if (only_adds and request.is_alone) or not (changed or new_imports):
        return None
    import_lines = "".join(f"{line}\n" for line in imports.to_lines(new_imports))
    code = "\n\n".join(filter(None, [import_lines, definitions.as_code(changed, old.default_indent)]))
    return Section(request.file, definitions.replaced_by(request.before, code), code)


def _changed_members(new: cst.ClassDef, old: cst.ClassDef, function: str) -> list[cst.BaseStatement]:
    unchanged = set(map(normalised, definitions.members_of(old)))
    return [
        member
        for member in definitions.members_of(new)
        if normalised(member) not in unchanged
        and function not in (f"{new.name.value}.{n}" for n in names.bound(member))
    ]


def _is_new_helper(member: cst.BaseStatement, owner: cst.ClassDef, function: str) -> bool:
    """Whether it is an ordinary method that the function's own class gains."""
    if not (isinstance(member, cst.FunctionDef) and function.startswith(f"{owner.name.value}.")):
        return False
    return not member.name.value.endswith("__") and definitions.namesake_of(member, owner) is None
