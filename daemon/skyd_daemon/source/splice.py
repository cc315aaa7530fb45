"""Puts a rewrite into a file's text, leaving every line that need not change byte for byte as it was."""

import builtins
import difflib
from dataclasses import replace

import libcst as cst

from skyd_daemon.source import imports, names, parse, parts
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.parts import Parts
from skyd_daemon.source_api import Splice
from skyd_protocol.errors import Refused


def splice(call: Splice) -> str:
    file, function = parse.at(call.place)
    rewrite = _without_clashes(Parts.read(call.source, function.name), file, function)
    indent, margin = file.indent_of(function), file.margin(function.node)
    span = _replaced_lines(file, function.node)

    new = parts.with_body(function.node, rewrite.function)
    edits = list(imports.place(file, rewrite.imports))
    if rewrite.helpers:
        first = next(each.top for each in file.functions if each.name == function.name)
        start = imports.above_comments(file, first)
        edits.append((range(start, start), [*parts.block(rewrite.helpers, indent), "", ""]))
    edits.append((span, parts.block([new, *rewrite.methods], indent, margin)))

    lines = list(file.lines)
    edits.sort(key=lambda edit: (edit[0].start, edit[0].stop))
    for where, replacement in reversed(edits):
        ending = _ending(file.lines[where.start]) or _ending(file.lines[0]) or "\n"
        lines[where.start : where.stop] = _keeping_bytes(file.lines[where.start : where.stop], replacement, ending)
    if not _ending(file.lines[-1]):
        lines[-1] = lines[-1].rstrip("\r\n")
    return "".join(lines)


def _replaced_lines(file: ParsedFile, function: cst.FunctionDef) -> range:
    """A comment that closes an inner block goes with that block. One that closes the function's own body stays."""
    body = function.body.with_changes(footer=()) if isinstance(function.body, cst.IndentedBlock) else function.body
    height = names.code(function.with_changes(leading_lines=(), body=body)).count("\n")
    start = file.span(function).start
    return range(start, start + height)


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _keeping_bytes(old: list[str], new: list[str], ending: str) -> list[str]:
    lines = [line + ending for line in new]
    matcher = difflib.SequenceMatcher(None, [line.rstrip("\r\n").lstrip("\f") for line in old], new, autojunk=False)
    for old_start, new_start, length in matcher.get_matching_blocks():
        kept = old[old_start : old_start + length]
        lines[new_start : new_start + length] = [line if _ending(line) else line + ending for line in kept]
    return lines


def _without_clashes(rewrite: Parts, file: ParsedFile, function: FunctionNode) -> Parts:
    """Rename what the rewrite adds where it would change the meaning of a name for the rest of the file."""
    if function.owner and (taken := {each.name.value for each in rewrite.methods} & names.bound(function.owner.body)):
        raise Refused(f"The rewrite adds the method {min(taken)}, which the class now has. Evolve it again.")
    present = imports.at_run_time(file)
    new = [each for each in rewrite.imports if each not in present]
    added = {each.binding for each in new}.union(*map(names.bound, rewrite.helpers))
    if not added:
        return replace(rewrite, imports=[])

    everywhere = list(imports.imports_in(file.module))
    harmless = {each.binding for each in new if any(each.binds_as(other) for other in everywhere)}
    in_use = set(file.globals)
    starred = any(each.name == "*" for each in everywhere)
    if starred or added & set(vars(builtins)):
        in_use |= {name for name in names.mentioned(file.module) if starred or name in vars(builtins)}
    swaps = {}
    for name in sorted((added - harmless) & in_use):
        swaps[name] = name
        while swaps[name] in in_use | added:
            swaps[name] = f"_{swaps[name]}" if swaps[name][0] != "_" else f"{swaps[name]}_"
    return replace(
        rewrite,
        function=names.renamed(rewrite.function, swaps),
        imports=[replace(each, alias=swaps.get(each.binding, each.alias)) for each in new],
        helpers=[names.renamed(each, swaps) for each in rewrite.helpers],
        methods=[names.renamed(each, swaps) for each in rewrite.methods],
    )
