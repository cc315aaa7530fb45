"""Takes a function, with what it needs and nothing else, out of code that a model or a person wrote."""

import re
import sys

import libcst as cst

from skyd_daemon.source import imports, names, parse, parts
from skyd_daemon.source.left_out import leftovers
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source_api import Extract, Rewrite
from skyd_protocol.errors import BadProblem, NotFound, Refused
from skyd_protocol.phrases import some_of


def extract(call: Extract) -> Rewrite:
    file, original = parse.at(call.place)
    reply = ParsedFile(parts.restyled(_parse(call.code, original).module).code)
    found = _find(reply, original, call.any_name)

    notes: list[str] = []
    kept = parts.original_parts(original)
    indent = file.indent_of(original)
    function = parts.continued(_conformed(found.node, kept.function, notes), reply.module.default_indent, indent)
    function = parts.with_body(kept.function, function)
    methods = _new_methods(found, original, function, call.whole)

    own = {found.node.name.value} if found.owner is None else set()
    wanted = set().union(*map(names.free, [function, *methods]))
    others = [top for top in reply.module.body if top is not found.top and not _is_usage(top, own)]
    new = [top for top in others if not imports.is_import(top) and not names.bound(top) & file.globals]
    if call.whole:
        wanted = wanted.union(*map(names.bound, new))
    helpers = parts.needed(wanted, new)
    if call.whole and (left := leftovers(reply, found, file, original, [*helpers, *methods])):
        raise Refused(
            f"It cannot be judged as it is, because it {some_of(left, 3)}. "
            f"A rewrite may only change the body of {original.name}, and add imports, helpers and methods."
        )
    wanted = wanted.union(*map(names.free, helpers))
    notes += _ignored_neighbours(file, [top for top in others if top not in new and names.bound(top) & wanted])

    present = imports.at_run_time(file)
    offered = [
        each for top in others if imports.is_import(top) for each in imports.imports_in(top) if each not in present
    ]
    if any(each.name == "*" for each in offered):
        raise BadProblem("The rewrite uses `import *`. Import the names that it needs one by one.")
    if call.whole:
        needed = [each for each in offered if each.module != "__future__"]
        return parts.Parts(function, kept.owner, needed, helpers, methods).to_rewrite(indent)
    needed = [each for each in offered if each.binding in wanted and each.binding not in _defined_here(file, each)]
    known = file.globals.union({each.binding for each in needed}, *map(names.bound, helpers))
    qualifiers = {path.partition(".")[0] for each in (function, *helpers, *methods) for path in names.dotted(each)}
    # Small models often forget to import the standard modules that they use.
    needed += map(imports.Import, sorted((wanted - known) & qualifiers & sys.stdlib_module_names))
    return parts.Parts(function, kept.owner, needed, helpers, methods).to_rewrite(indent, notes)


def _defined_here(file: ParsedFile, wanted: imports.Import) -> set[str]:
    """The file's own functions and classes, if the import is a guess at where they live."""
    definitions = {top.name.value for top in file.module.body if isinstance(top, (cst.FunctionDef, cst.ClassDef))}
    return definitions if wanted.group != 1 else set()


def _parse(code: str, original: FunctionNode) -> ParsedFile:
    """A method may come indented as in its class, but without the class."""
    try:
        return parse.parse(code, "The rewrite")
    except BadProblem:
        indented = re.search(r"^[ \t]+(@|def |async def )", code, re.MULTILINE)
        if not indented or re.search(r"^(class|def) ", code[: indented.start()], re.MULTILINE):
            raise
    holder = f"class {original.owner.name.value}:" if original.owner else "if True:"
    return parse.parse(f"{code[: indented.start()]}{holder}\n{code[indented.start() :]}", "The rewrite")


def _find(reply: ParsedFile, original: FunctionNode, any_name: bool) -> FunctionNode:
    short = original.node.name.value
    bare = [each for each in reply.functions if each.node.name.value == short and not each.is_overload]
    exact = [each for each in bare if each.name == original.name]
    if len(exact) > 1:  # a property's getter and setter, or definitions under `if` and `else`
        exact = [each for each in exact if _decorators(each.node) == _decorators(original.node)] or exact
    if matches := exact or [each for each in bare if original.owner or each.owner is None]:
        return matches[-1]
    count = len(names.parameters(original.node))
    alike = [each for each in reply.functions if len(names.parameters(each.node)) == count]
    if any_name and len(reply.functions) == 1 and alike:
        return alike[0]
    raise NotFound(f"The rewrite does not define {original.name}.")


def _conformed(new: cst.FunctionDef, original: cst.FunctionDef, notes: list[str]) -> cst.FunctionDef:
    """Give the new function the original's names, so that its body works under the original's signature."""
    theirs, ours = ([each.name.value for each in names.parameters(node)] for node in (new, original))
    swaps = (
        {} if set(theirs) == set(ours) else {old: name for old, name in zip(theirs, ours, strict=False) if old != name}
    )
    clash = set(swaps.values()) & (names.mentioned(new) - set(swaps))
    if len(theirs) != len(ours) or clash or bool(new.asynchronous) != bool(original.asynchronous):
        signature = f"{'async def' if original.asynchronous else 'def'} {original.name.value}({', '.join(ours)})"
        raise BadProblem(f"The rewrite changes the signature, which must stay `{signature}`.")
    if _signature(new) != _signature(original):
        notes.append("The rewrite's parameters were not as the original has them; the original's stay.")
    if added := [each for each in _decorators(new) if each not in _decorators(original)]:
        notes.append(
            f"The decorator @{added[0]} was left out: "
            "decorators stay as they are, and a cache across calls earns nothing."
        )
    return names.renamed(new, {**swaps, new.name.value: original.name.value})


def _signature(function: cst.FunctionDef) -> list[tuple[str, str]]:
    return [(each.name.value, names.code(each.default) if each.default else "") for each in names.parameters(function)]


def _decorators(function: cst.FunctionDef) -> list[str]:
    return [names.code(each.decorator) for each in function.decorators]


def _new_methods(
    found: FunctionNode, original: FunctionNode, function: cst.FunctionDef, every: bool
) -> list[cst.FunctionDef]:
    if not (found.owner and original.owner):
        return []
    existing = names.bound(original.owner.body)
    offered = [
        each for each in found.owner.body.body if isinstance(each, cst.FunctionDef) and each.name.value not in existing
    ]
    if every:  # but a special method would change the class for all its other users
        return [each for each in offered if not (each.name.value.startswith("__") and each.name.value.endswith("__"))]
    used = [function]
    while more := [each for each in offered if each not in used and each.name.value in _attributes(used)]:
        used += more
    return [each for each in offered if each in used]


def _attributes(functions: list[cst.FunctionDef]) -> set[str]:
    return {each.attr.value for function in functions for each in names.find(function, cst.Attribute)}


def _is_usage(statement: cst.BaseStatement, own: set[str]) -> bool:
    """Whether module-level code tries the function out, and so is no part of the rewrite."""
    return not isinstance(statement, (cst.FunctionDef, cst.ClassDef)) and bool(
        names.mentioned(statement) & (own | {"print", "__name__"})
    )


def _ignored_neighbours(file: ParsedFile, statements: list[cst.BaseStatement]) -> list[str]:
    edited = [each for each in statements if not imports.is_import(each)]
    present = {_fingerprint(top) for top in file.module.body} if edited else set()
    changed = sorted(name for each in edited if _fingerprint(each) not in present for name in names.bound(each))
    return [
        f"The rewrite's own {name} was left out: the file's stays, as only the function may change." for name in changed
    ]


def _fingerprint(statement: cst.BaseStatement) -> str:
    return parts.fingerprint(names.code(statement))
