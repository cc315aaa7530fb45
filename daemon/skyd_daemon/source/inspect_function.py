"""Reads what a search needs to know about a function, and finds the function again after its file has changed."""

import doctest
import functools

import libcst as cst

from skyd_daemon.source import dependencies, imports, layout, names, parse
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source.parts import Parts
from skyd_daemon.source.sample_call import guess_call
from skyd_daemon.source_api import CodeAround, FunctionInfo, Inspect, Relocate, Relocation
from skyd_protocol.errors import BadProblem, Refused
from skyd_protocol.fixes import EvolveAgain


@functools.lru_cache(maxsize=8)
def inspect(request: Inspect) -> FunctionInfo:
    """Describe the function that the user has named or pointed at."""
    file = parse.parse(request.text, request.file)
    if request.line:
        function = parse.by_line(file, request.file, request.line)
    else:
        function = parse.by_name(file, request.file, request.name or "")
    if function.is_overload:
        # It is a stub with no implementation, which looking it up by name reports.
        function = parse.by_name(file, request.file, function.name)

    namesakes = file.named(function.name)
    file_imports = imports.in_file(file)
    return FunctionInfo(
        name=function.name,
        occurrence=namesakes.index(function),
        line=file.line_number(function) if len(namesakes) > 1 else None,
        original=Parts.of_original(function).to_rewrite(file.indent_of(function)),
        context=_context_code(file, function, also_wanted=set()),
        uses=tuple(sorted(names.free(function.node) | names.dotted(function.node))),
        taken=tuple(sorted(file.globals - {imported.binding for imported in file_imports})),
        doctests=tuple(_doctests_for(file, function)),
        relative_imports=any(imported.group == imports.ImportGroup.RELATIVE for imported in file_imports),
        sample_call=guess_call(function),
    )


def relocate(request: Relocate) -> Relocation:
    """Find the function that a search started from in the file as it is now."""
    old_file, old = parse.locate(request.place)
    file = parse.parse(request.text, request.file)
    namesakes = file.named(old.name)
    if not namesakes:
        raise Refused(f"{request.file} no longer has {old.name}. Put it back, or evolve it where it is now.")

    occurrence = _unedited_occurrence(file, old_file, old, request.place.occurrence)
    if occurrence is None:
        if _already_holds(namesakes, Parts.read(request.source, old.name)):
            raise Refused(f"{request.file} already holds this version of {old.name}.")
        raise Refused(
            f"{old.name} has been edited since the search started, so {request.file} was left as it is.",
            EvolveAgain(),
        )

    function = namesakes[occurrence]
    used_by_rewrite = names.free(cst.parse_module(request.source))
    old_context = layout.fingerprint(_context_code(old_file, old, used_by_rewrite))
    new_context = layout.fingerprint(_context_code(file, function, used_by_rewrite))
    context_changed = old_context != new_context or len(namesakes) != len(old_file.named(old.name))
    return Relocation(occurrence, file.line_number(function), context_changed)


def code_around(request: CodeAround) -> str:
    try:
        file = parse.parse(request.text, "the file")
        functions = list(filter(None, (file.function_at(line - 1) for line in request.lines)))
        contexts = [_context_code(file, function, also_wanted=set()) for function in functions]
    except BadProblem:
        return ""
    return "\n\n".join(dict.fromkeys([*contexts, *map(file.text_of, functions)]))


def _unedited_occurrence(file: ParsedFile, old_file: ParsedFile, old: FunctionNode, old_occurrence: int) -> int | None:
    """Return which of the definitions of its name is the old function, with its text unchanged, if any is."""
    old_text = old_file.text_of(old)
    old_texts = [old_file.text_of(function) for function in old_file.named(old.name)]
    new_texts = [file.text_of(function) for function in file.named(old.name)]
    unedited = [occurrence for occurrence, text in enumerate(new_texts) if text == old_text]
    if old_texts.count(old_text) > 1:
        # Another definition had the same text, so only its position tells the function from that one.
        same_position = min(old_occurrence, len(new_texts) - 1)
        return same_position if same_position in unedited else None
    if old_occurrence in unedited:
        return old_occurrence
    return unedited[-1] if unedited else None


def _already_holds(definitions: list[FunctionNode], rewrite: Parts) -> bool:
    def lines(version: Parts) -> list[str]:
        return layout.to_lines([version.function], indent="\t")

    return any(lines(Parts.of_original(definition)) == lines(rewrite) for definition in definitions)


def _context_code(file: ParsedFile, function: FunctionNode, also_wanted: set[str]) -> str:
    statements = dependencies.context_of(file, function, also_wanted)
    return "\n".join(layout.to_lines(statements, file.indent_of(function)))


def _doctests_for(file: ParsedFile, function: FunctionNode) -> list[str]:
    """Return the function's own doctests, or else those of its class or its module if they mention it."""
    if own := _doctests_in(function.node.get_docstring()):
        return own
    for docstring in (function.owner.get_docstring() if function.owner else None, file.docstring):
        statements = _doctests_in(docstring)
        if any(function.node.name.value in statement for statement in statements):
            return statements
    return []


def _doctests_in(docstring: str | None) -> list[str]:
    try:
        examples = doctest.DocTestParser().get_examples(docstring or "")
    except ValueError:  # the docstring is malformed, so doctest would not run it either
        return []
    return [example.source for example in examples if not example.options.get(doctest.SKIP)]
