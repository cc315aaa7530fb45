"""Puts a rewrite into a file's text."""

import builtins
from dataclasses import replace

import libcst as cst

from skyd_daemon.source import imports, layout, names, parse, parts, placement
from skyd_daemon.source.imports import Import
from skyd_daemon.source.line_edits import LineEdit, apply_edits
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.parts import Parts
from skyd_daemon.source_api import Splice
from skyd_protocol.errors import Refused
from skyd_protocol.fixes import EvolveAgain


def splice(request: Splice) -> str:
    """Return the file's text with the function's body replaced, and the rewrite's imports and helpers added."""
    file, function = parse.locate(request.place)
    rewrite = Parts.read(request.source, function.name)
    _refuse_existing_methods(rewrite, function)
    rewrite = _without_name_clashes(rewrite, file)

    edits = placement.add_imports(file, rewrite.imports)
    if rewrite.helpers:
        edits.append(_add_helpers(file, function, rewrite))
    edits.append(_replace_function(file, function, rewrite))
    return apply_edits(file.lines, edits)


def _add_helpers(file: ParsedFile, function: FunctionNode, rewrite: Parts) -> LineEdit:
    """Put the helpers above the first definition of the function's name, so as not to split it from its overloads."""
    first_definition = next(
        other for other in file.with_short_name(function.node.name.value) if other.name == function.name
    )
    lines = layout.to_lines(rewrite.helpers, file.indent_of(function))
    return LineEdit.insertion(placement.index_above(file, first_definition.top_statement), [*lines, "", ""])


def _replace_function(file: ParsedFile, function: FunctionNode, rewrite: Parts) -> LineEdit:
    old = function.node
    new = parts.with_body(old, rewrite.function)
    lines = layout.to_lines([new, *rewrite.methods], file.indent_of(function), file.margin(function))

    # A comment at the end of an inner block is replaced with that block. One at the end of the function's body stays.
    replaced_code = old.with_changes(leading_lines=())
    if isinstance(old.body, cst.IndentedBlock):
        replaced_code = replaced_code.with_changes(body=old.body.with_changes(footer=()))
    start = function.span.start
    return LineEdit(start, start + names.code(replaced_code).count("\n"), lines)


def _refuse_existing_methods(rewrite: Parts, function: FunctionNode) -> None:
    if function.owner is None:
        return
    clashes = {method.name.value for method in rewrite.methods} & names.bound(function.owner.body)
    if clashes:
        raise Refused(f"The rewrite adds the method {min(clashes)}, which the class now has.", EvolveAgain())


def _without_name_clashes(rewrite: Parts, file: ParsedFile) -> Parts:
    """Drop the imports that the file has, and rename whatever the rewrite adds that would shadow a name of the file."""
    present = imports.at_run_time(file)
    new_imports = [imported for imported in rewrite.imports if imported not in present]
    added = {imported.binding for imported in new_imports} | names.bound(*rewrite.helpers)
    if not added:
        return replace(rewrite, imports=[])

    file_imports = imports.in_file(file)
    harmless = {imported.binding for imported in new_imports if any(map(imported.binds_same_as, file_imports))}
    in_use = _names_in_use(file, file_imports, added)
    new_names = {name: _unused_variant(name, in_use | added) for name in (added - harmless) & in_use}
    return replace(
        rewrite,
        function=names.renamed(rewrite.function, new_names),
        imports=[replace(imported, alias=new_names.get(imported.binding, imported.alias)) for imported in new_imports],
        helpers=[names.renamed(helper, new_names) for helper in rewrite.helpers],
        methods=[names.renamed(method, new_names) for method in rewrite.methods],
    )


def _names_in_use(file: ParsedFile, file_imports: list[Import], added: set[str]) -> set[str]:
    """Return the names that already mean something in the file: at least all that have an `added` name in them."""
    if any(imported.is_star for imported in file_imports):
        return file.globals | _mentioned_near(file, added)  # any of them may come from the `import *`
    builtin_names = set(vars(builtins))
    return file.globals | (_mentioned_near(file, added & builtin_names) & builtin_names)


def _mentioned_near(file: ParsedFile, wanted: set[str]) -> set[str]:
    """Return the variables of the statements that may mention one of these names."""
    return names.mentioned(*(statement.node for statement in file.statements if statement.may_mention(wanted)))


def _unused_variant(name: str, taken: set[str]) -> str:
    """Return the first of `name`, `_name`, `_name_`, `_name__` and so on that is not taken."""
    while name in taken:
        name = f"{name}_" if name.startswith("_") else f"_{name}"
    return name
