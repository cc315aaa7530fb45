"""Makes a file's new text from a user's code, which may be the whole file or only the definitions that change."""

import libcst as cst

from skyd_daemon.source import definitions, parse
from skyd_daemon.source.beyond_body import is_whole_class, normalised
from skyd_daemon.source.extract import parse_reply
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.statements import Statement
from skyd_daemon.source_api import Merge
from skyd_protocol.errors import Refused

_RECEIVERS = ("self", "cls")


def merge(request: Merge) -> str:
    file, function = parse.locate(request.place)
    given = parse_reply(request.code, function)
    code = _with_methods_in_class(given, file, function)
    is_as_given = code.splitlines() == request.code.removeprefix("\ufeff").splitlines()
    if is_as_given and _is_whole_file(given, file, function):
        return request.code
    if function.name.count(".") > 1 and function.name.partition(".")[0] not in given.globals:
        raise Refused(f"The rewrite changes more than {function.name}, whose class is nested. Give the whole file.")
    return definitions.with_definitions(request.place.text, code)


def _with_methods_in_class(given: ParsedFile, file: ParsedFile, function: FunctionNode) -> str:
    """A method may be given without its class."""
    name = function.node.name.value
    if not function.owner or name not in given.globals - file.globals:
        return "".join(given.lines)

    def is_method(node: cst.BaseStatement) -> bool:
        if not isinstance(node, cst.FunctionDef):
            return False
        return node.name.value == name or any(first.name.value in _RECEIVERS for first in node.params.params[:1])

    nodes = [statement.node for statement in given.with_default_indent().statements]
    owner = definitions.bare_class(function.owner, list(filter(is_method, nodes)))
    return definitions.as_code([*(node for node in nodes if not is_method(node)), owner], file.default_indent)


def _is_whole_file(given: ParsedFile, file: ParsedFile, function: FunctionNode) -> bool:
    """It is if it repeats something that it has no need of, or if it lacks nothing that is needed."""
    old_classes = {each.binds: each.node for each in file.statements if isinstance(each.node, cst.ClassDef)}
    for statement in given.statements:
        old = old_classes.get(statement.binds)
        if old and isinstance(statement.node, cst.ClassDef) and not is_whole_class(statement.node, old):
            return False

    others = [each for each in file.statements if each.is_definition and each is not function.top_statement]
    other_definitions = {normalised(each.node) for each in others}
    unneeded = [each for each in given.statements if each.is_definition and not each.binds & _used_in(given, each)]
    if any(normalised(each.node) in other_definitions for each in unneeded):
        return True
    needed = {name for statement in given.statements for name in statement.free}
    public = {name for each in file.statements if not each.has_import for name in each.binds if name[0] != "_"}
    return not (file.globals - given.globals) & (public | needed)


def _used_in(file: ParsedFile, but: Statement) -> set[str]:
    return {name for statement in file.statements if statement is not but for name in statement.free}
