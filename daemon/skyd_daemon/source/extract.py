"""Takes a rewrite out of code that a model or a person wrote: the function, what it needs, and nothing else.

A model's reply often holds more than was asked for, such as example calls or its own copy of a neighbouring function,
and it may rename things or forget an import. That is left out or corrected, with notes for the model to learn from.
Code that the user asks to have checked must be taken whole instead, or the verdict would be about other code.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

import libcst as cst

from skyd_daemon.source import beyond_body, dependencies, imports, layout, names, parse, parts
from skyd_daemon.source.imports import Import, ImportGroup
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.parts import Parts
from skyd_daemon.source.statements import Statement
from skyd_daemon.source_api import Extract, Rewrite
from skyd_protocol.errors import BadProblem, NotFound

_PART_OF_MORE = Rewrite("", "", is_part_of_more=True)
_INDENTED_DEFINITION = re.compile(r"^[ \t]+(@|def |async def )", re.MULTILINE)
_MODULE_LEVEL_DEFINITION = re.compile(r"^(class|def) ", re.MULTILINE)


@dataclass(frozen=True)
class _Extras:
    """The reply's module-level code other than the function, sorted by how it relates to the user's file."""

    new_imports: list[Import]
    new_statements: list[Statement]
    redefinitions: list[Statement]
    """The statements that bind a name which the file already has."""


def extract(request: Extract) -> Rewrite:
    """Return the rewrite in the request's code, under the original's decorators, signature and docstring."""
    file, original = parse.locate(request.place)
    reply = parse_reply(request.code, original).with_default_indent()
    found = _find_function(reply, original, request.any_name)
    indent = file.indent_of(original)

    original_parts = Parts.of_original(original)
    if request.whole and beyond_body.changes_heading(found.node, original.node):
        return _PART_OF_MORE
    function = _with_original_names(found.node, original_parts.function)
    function = layout.reindent_continuations(function, found.top_statement.module.default_indent, indent)
    function = parts.with_body(original_parts.function, function)
    new_methods = _new_methods(found, original)
    extras = _sort_extras(reply, found, file)

    if request.whole:
        rewrite = _with_everything(Parts(function, original_parts.owner), new_methods, extras)
        if beyond_body.changes_more(reply, found, file, original, [*rewrite.helpers, *rewrite.methods]):
            return _PART_OF_MORE
        notes = []
    else:
        rewrite = _with_what_it_uses(Parts(function, original_parts.owner), new_methods, extras, file)
        notes = _notes_on_heading(found.node, original_parts.function) + _notes_on_redefinitions(
            rewrite, extras, file, request.editable
        )
    if any(imported.is_star for imported in extras.new_imports):
        raise BadProblem("The rewrite uses `import *`. Import the names that it needs one by one.")
    return rewrite.to_rewrite(indent, notes)


def parse_reply(code: str, original: FunctionNode) -> ParsedFile:
    """Parse the reply. A method may come indented as in its class but without the class, which is then added."""
    try:
        return parse.parse(code, "The rewrite")
    except BadProblem:
        indented = _INDENTED_DEFINITION.search(code)
        if not indented or _MODULE_LEVEL_DEFINITION.search(code[: indented.start()]):
            raise
    before, definitions = code[: indented.start()], code[indented.start() :]
    header = f"class {original.owner.name.value}:" if original.owner else "if True:"
    return parse.parse(f"{before}{header}\n{definitions}", "The rewrite")


def _find_function(reply: ParsedFile, original: FunctionNode, any_name: bool) -> FunctionNode:
    """Return the reply's version of the function. Of several that fit equally well, the last counts."""
    definitions = reply.with_short_name(original.node.name.value)
    same_short_name = [function for function in definitions if not function.is_overload]
    same_name = [function for function in same_short_name if function.name == original.name]
    # A property's getter and setter have the same name, and only their decorators tell them apart.
    same_decorators = [function for function in same_name if _decorators(function.node) == _decorators(original.node)]
    # A method may come without its class or in another, but a function is never a method.
    elsewhere = [function for function in same_short_name if original.owner or function.owner is None]
    for matches in (same_decorators, same_name, elsewhere):
        if matches:
            return matches[-1]

    if any_name and len(functions := reply.all_functions()) == 1:
        (only_function,) = functions
        if len(names.parameters(only_function.node)) == len(names.parameters(original.node)):
            return only_function
    raise NotFound(f"The rewrite does not define {original.name}.")


def _with_original_names(new: cst.FunctionDef, original: cst.FunctionDef) -> cst.FunctionDef:
    """Rename the new function and its parameters, so that its body works under the original's signature."""
    new_parameters, old_parameters = _parameter_names(new), _parameter_names(original)
    renames = {}
    if set(new_parameters) != set(old_parameters):
        pairs = zip(new_parameters, old_parameters, strict=False)
        renames = {new_name: old_name for new_name, old_name in pairs if new_name != old_name}
    other_variables = names.mentioned(new) - set(renames)
    if (
        len(new_parameters) != len(old_parameters)
        or other_variables & set(renames.values())
        or bool(new.asynchronous) != bool(original.asynchronous)
    ):
        keyword = "async def" if original.asynchronous else "def"
        signature = f"{keyword} {original.name.value}({', '.join(old_parameters)})"
        raise BadProblem(f"The rewrite changes the signature, which must stay `{signature}`.")
    return names.renamed(new, {**renames, new.name.value: original.name.value})


def _new_methods(found: FunctionNode, original: FunctionNode) -> list[cst.FunctionDef]:
    """Return the methods of the reply's class that the original's class lacks."""
    if not (found.owner and original.owner):
        return []
    existing = names.bound(original.owner.body)
    methods = [member for member in found.owner.body.body if isinstance(member, cst.FunctionDef)]
    return [method for method in methods if method.name.value not in existing]


def _sort_extras(reply: ParsedFile, found: FunctionNode, file: ParsedFile) -> _Extras:
    present_imports = imports.at_run_time(file)
    extras = _Extras([], [], [])
    for statement in reply.statements:
        if statement is found.top_statement or _is_example_usage(statement, found):
            continue
        if imports.is_import_line(statement):
            imported = imports.imports_in(statement.node)
            extras.new_imports.extend(new for new in imported if new not in present_imports)
        elif not statement.binds.isdisjoint(file.globals):
            extras.redefinitions.append(statement)
        else:
            extras.new_statements.append(statement)
    return extras


def _is_example_usage(statement: Statement, found: FunctionNode) -> bool:
    """Return whether a module-level statement only tries the function out, and so is no part of the rewrite."""
    if statement.is_definition:
        return False
    signs = {"print", "__name__"}
    if found.owner is None:
        signs.add(found.node.name.value)
    return statement.may_mention(signs) and bool(names.mentioned(statement.node) & signs)


def _with_everything(rewrite: Parts, new_methods: list[cst.FunctionDef], extras: _Extras) -> Parts:
    """Add every import, helper and method that a rewrite is allowed to bring, whether or not it uses them."""
    # A special method would change the class for all its other users.
    methods = [method for method in new_methods if not _is_special(method.name.value)]
    wanted = names.free(rewrite.function, *methods).union(*(statement.binds for statement in extras.new_statements))
    return replace(
        rewrite,
        imports=[imported for imported in extras.new_imports if imported.group != ImportGroup.FUTURE],
        helpers=dependencies.statements_for(wanted, extras.new_statements),
        methods=methods,
    )


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _with_what_it_uses(rewrite: Parts, new_methods: list[cst.FunctionDef], extras: _Extras, file: ParsedFile) -> Parts:
    """Add the imports, helpers and methods that the function uses, directly or through each other."""
    methods = _methods_used_by(rewrite.function, new_methods)
    helpers = dependencies.statements_for(names.free(rewrite.function, *methods), extras.new_statements)
    code = [rewrite.function, *helpers, *methods]
    used = names.free(*code)
    used_imports = [
        imported for imported in extras.new_imports if imported.binding in used and not _is_defined_in(file, imported)
    ]

    # Small models often forget to import the standard modules that they use.
    undefined = used - file.globals - names.bound(*helpers) - {imported.binding for imported in used_imports}
    used_as_modules = {name.partition(".")[0] for statement in code for name in names.dotted(statement)}
    forgotten = [Import(module) for module in sorted(undefined & used_as_modules & sys.stdlib_module_names)]
    return replace(rewrite, imports=used_imports + forgotten, helpers=helpers, methods=methods)


def _methods_used_by(function: cst.FunctionDef, methods: list[cst.FunctionDef]) -> list[cst.FunctionDef]:
    attributes = names.attributes(function)
    while True:
        used = [method for method in methods if method.name.value in attributes]
        reached = names.attributes(*used)
        if reached <= attributes:
            return used
        attributes |= reached


def _is_defined_in(file: ParsedFile, imported: Import) -> bool:
    """Return whether an import is only a guess at where one of the file's own functions or classes lives."""
    if imported.group == ImportGroup.STANDARD_LIBRARY:
        return False
    return any(statement.is_definition and imported.binding in statement.binds for statement in file.statements)


def _notes_on_heading(new: cst.FunctionDef, original: cst.FunctionDef) -> list[str]:
    """Return notes on the changes to the parameters and decorators, which are not taken."""
    notes = []
    if _parameters_with_defaults(new) != _parameters_with_defaults(original):
        notes.append("The rewrite's parameters were not as the original has them; the original's stay.")
    added = [decorator for decorator in _decorators(new) if decorator not in _decorators(original)]
    if added:
        notes.append(
            f"The decorator @{added[0]} was left out: "
            "decorators stay as they are, and a cache across calls earns nothing."
        )
    return notes


def _notes_on_redefinitions(rewrite: Parts, extras: _Extras, file: ParsedFile, editable: Iterable[str]) -> list[str]:
    """Return a note for each name of the file that the rewrite uses and that the reply defines differently."""
    used = names.free(rewrite.function, *rewrite.helpers, *rewrite.methods)
    redefinitions = [statement for statement in extras.redefinitions if statement.binds & used - set(editable)]
    changed: list[str] = []
    for statement in redefinitions:
        in_file = [layout.fingerprint(other.text) for other in file.statements if other.binds == statement.binds]
        if layout.fingerprint(statement.text) not in in_file:
            changed += statement.binds
    return [
        f"The rewrite's own {name} was left out: the file's stays, as it is neither a private helper nor a constant."
        for name in sorted(changed)
    ]


def _parameter_names(function: cst.FunctionDef) -> list[str]:
    return [parameter.name.value for parameter in names.parameters(function)]


def _parameters_with_defaults(function: cst.FunctionDef) -> list[tuple[str, str]]:
    return [
        (parameter.name.value, names.code(parameter.default) if parameter.default else "")
        for parameter in names.parameters(function)
    ]


def _decorators(function: cst.FunctionDef) -> list[str]:
    return [names.code(decorator.decorator) for decorator in function.decorators]
