"""Names what a given rewrite holds that would not get into the file, where it must be judged whole or not at all."""

import ast
import builtins
from collections import Counter

import libcst as cst

from skyd_daemon.source import imports, names, parts
from skyd_daemon.source.parse import FunctionNode, ParsedFile

_SHOWN_CHARACTERS = 60
_BUILTINS = set(vars(builtins))
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)


def leftovers(
    reply: ParsedFile, found: FunctionNode, file: ParsedFile, original: FunctionNode, taken: list[cst.CSTNode]
) -> list[str]:
    """Each as the rest of "it ...". What the file has already, in the same words, is no leftover."""
    left = _in_heading(found.node, original.node)
    present = Counter(map(_essence, file.module.body))
    repeated: list[cst.BaseStatement] = []
    known_imports = list(imports.imports_in(file.module))
    for top in reply.module.body:
        if top is found.top or top in taken or _is_inert(top):
            continue
        if present[_essence(top)]:
            present[_essence(top)] -= 1
            repeated.append(top)
            continue
        if not imports.is_import(top):
            left.append(_change(top, file.globals))
            continue
        for each in imports.imports_in(top):
            if each.binding in file.globals and not any(map(each.binds_as, known_imports)):
                left.append(f"gives {each.binding} another meaning")
    left += _in_neighbours(reply, file, repeated, original)
    if found.owner and original.owner:
        left += _in_class(found, found.owner, original.owner, taken)
    elif found.top is not found.node and not original.owner:
        left += _around(found, original)
    return left


def _in_neighbours(
    reply: ParsedFile, file: ParsedFile, repeated: list[cst.BaseStatement], original: FunctionNode
) -> list[str]:
    """What would change for the code that it has `repeated` from the file, if it took the file's place."""
    used = set().union(*map(names.free, repeated))
    left = [f"gives {name} another meaning" for name in sorted(used & (reply.globals - file.globals) & _BUILTINS)]
    definitions = [top for top in file.module.body if isinstance(top, _DEFINITIONS) and top is not original.top]
    if definitions and set(map(_essence, definitions)) <= set(map(_essence, repeated)):
        left += [f"drops {name}, which it still uses" for name in sorted(used & (file.globals - reply.globals))]
    return left


def _in_heading(new: cst.FunctionDef, old: cst.FunctionDef) -> list[str]:
    left = []
    if _parameters(new) != _parameters(old):
        left.append("changes the parameters or their defaults")
    if [_essence(each.decorator) for each in new.decorators] != [_essence(each.decorator) for each in old.decorators]:
        left.append("changes the decorators")
    return left


def _parameters(function: cst.FunctionDef) -> list[tuple[int, str, str]]:
    """Each with its kind, its name and its default."""
    given = function.params
    kinds = (given.posonly_params, given.params, [given.star_arg], given.kwonly_params, [given.star_kwarg])
    return [
        (kind, each.name.value, _essence(each.default) if each.default else "")
        for kind, group in enumerate(kinds)
        for each in group
        if isinstance(each, cst.Param)
    ]


def _in_class(found: FunctionNode, new: cst.ClassDef, old: cst.ClassDef, taken: list[cst.CSTNode]) -> list[str]:
    """A bare `class Name:` only says where the method belongs."""
    left = []
    if _class_heading(new) and _class_heading(new) != _class_heading(old):
        left.append(f"changes the bases or decorators of {old.name.value}")
    present = set(map(_essence, old.body.body))
    for member in new.body.body:
        if not (member is found.node or member in taken or _is_inert(member) or _essence(member) in present):
            left.append(_change(member, names.bound(old.body), f"{old.name.value}."))
    return left


def _class_heading(node: cst.ClassDef) -> list[str]:
    values = [*(each.value for each in (*node.bases, *node.keywords)), *(each.decorator for each in node.decorators)]
    return list(map(_essence, values))


def _around(found: FunctionNode, original: FunctionNode) -> list[str]:
    """For a function that stands in an `if` or a `try`."""
    emptied = (names.replaced(each.top, {each.node: cst.parse_statement("pass")}) for each in (found, original))
    return [] if len(set(map(_essence, emptied))) == 1 else ["changes the statement around the function"]


def _change(statement: cst.CSTNode, existing: set[str], prefix: str = "") -> str:
    bound = sorted(names.bound(statement))
    if changed := [each for each in bound if each in existing]:
        return f"changes {prefix}{changed[0]}"
    if bound:
        return f"adds {prefix}{bound[0]}"
    line = next(each.strip() for each in names.code(statement).splitlines() if each.strip()[:1] not in ("", "#"))
    return f"runs `{line[:_SHOWN_CHARACTERS]}` on import"


def _is_inert(statement: cst.CSTNode) -> bool:
    """A docstring, `pass`, `...`, or what runs only in a script."""
    if isinstance(statement, cst.If):
        return _essence(statement.test) == _essence(cst.parse_expression('__name__ == "__main__"'))
    if not isinstance(statement, cst.SimpleStatementLine) or len(statement.body) > 1:
        return False
    first = statement.body[0]
    if isinstance(first, cst.Expr):
        return isinstance(first.value, (cst.SimpleString, cst.Ellipsis))
    return isinstance(first, cst.Pass)


def _essence(node: cst.CSTNode) -> str:
    """The same for code that differs only in comments, spacing and the kind of quotes."""
    code = names.code(node)
    try:
        return ast.dump(ast.parse(f"({code})" if isinstance(node, cst.BaseExpression) else code))
    except SyntaxError:  # it is for a later Python than ours
        return parts.fingerprint(code)
