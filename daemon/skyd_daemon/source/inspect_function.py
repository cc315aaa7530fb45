"""Reads what a search needs to know of a function, and finds it again after the file has changed."""

import doctest

import libcst as cst

from skyd_daemon.source import imports, names, parse, parts
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source_api import FunctionInfo, Inspect, Relocate, Relocation
from skyd_protocol.errors import Refused

_TAKING_COLLECTIONS = ("len", "sorted", "reversed", "enumerate", "zip", "list", "tuple", "set", "Counter", "sum")
_SAMPLE_BY_METHOD = {
    **dict.fromkeys(("split", "lower", "upper", "strip", "startswith", "replace", "splitlines"), '"b a b"'),
    **dict.fromkeys(("items", "keys", "values", "get"), '{"a": 1, "b": 2}'),
}


def inspect(call: Inspect) -> FunctionInfo:
    file = parse.parse(call.text, call.file)
    function = (
        parse.by_line(file, call.file, call.line) if call.line else parse.by_name(file, call.file, call.name or "")
    )
    if function.is_overload:
        function = parse.by_name(file, call.file, function.name)
    namesakes = file.named(function.name)
    imported = list(imports.imports_in(file.module))
    return FunctionInfo(
        name=function.name,
        occurrence=namesakes.index(function),
        line=file.span(function.node).start + 1 if len(namesakes) > 1 else None,
        original=parts.original_parts(function).to_rewrite(file.indent_of(function)),
        context=_context(file, function, set()),
        uses=tuple(sorted(names.free(function.node) | names.dotted(function.node))),
        taken=tuple(sorted(file.globals - {each.binding for each in imported})),
        doctests=tuple(_doctests(function.node)) or tuple(_borrowed_doctests(file, function)),
        relative_imports=any(each.module.startswith(".") for each in imported),
        sample_call=_sample_call(function),
    )


def relocate(call: Relocate) -> Relocation:
    old_file, old = parse.at(call.place)
    file = parse.parse(call.text, call.file)
    namesakes = file.named(old.name)
    unedited = [index for index, each in enumerate(namesakes) if file.text_of(each.node) == old_file.text_of(old.node)]
    if [old_file.text_of(each.node) for each in old_file.named(old.name)].count(old_file.text_of(old.node)) > 1:
        unedited = [
            each for each in unedited if each == min(call.place.occurrence, len(namesakes) - 1)
        ]  # it had a twin
    if not namesakes:
        raise Refused(f"{call.file} no longer has {old.name}. Put it back, or evolve it where it is now.")
    rewrite = parts.Parts.read(call.source, old.name)
    if not unedited:
        wanted = parts.block([rewrite.function], "\t")
        if any(parts.block([parts.original_parts(each).function], "\t") == wanted for each in namesakes):
            raise Refused(f"{call.file} already holds this version of {old.name}.")
        raise Refused(
            f"{old.name} has been edited since the search started, so {call.file} was left as it is. Evolve it again."
        )
    occurrence = call.place.occurrence if call.place.occurrence in unedited else unedited[-1]
    function = namesakes[occurrence]
    used = names.free(cst.parse_module(call.source))
    before, after = (parts.fingerprint(_context(*found, used)) for found in ((old_file, old), (file, function)))
    changed = before != after or len(namesakes) != len(old_file.named(old.name))
    return Relocation(occurrence, file.span(function.node).start + 1, changed)


def _context(file: ParsedFile, function: FunctionNode, also: set[str]) -> str:
    return "\n".join(parts.block(parts.context_of(file, function, also), file.module.default_indent))


def _doctests(node: cst.FunctionDef | cst.ClassDef | cst.Module) -> list[str]:
    try:
        examples = doctest.DocTestParser().get_examples(node.get_docstring() or "")
    except ValueError:  # doctest would not run it either
        return []
    return [each.source for each in examples if not each.options.get(doctest.SKIP)]


def _borrowed_doctests(file: ParsedFile, function: FunctionNode) -> list[str]:
    """A class's or module's doctests, if they call the function."""
    for holder in (function.owner, file.module):
        statements = _doctests(holder) if holder else []
        if any(function.node.name.value in statement for statement in statements):
            return statements
    return []


def _sample_call(function: FunctionNode) -> str:
    """A guess at a call, from how the function uses its parameters, for the user to correct."""
    required = _required(function.node)
    if function.owner is None:
        return f"{function.name}({_sample_arguments(function.node, required)})"
    owner, _, name = function.name.rpartition(".")
    if required and required[0].name.value == "self":
        makers = [each for each in names.find(function.owner, cst.FunctionDef) if each.name.value == "__init__"]
        owner += f"({_sample_arguments(function.owner, _required(makers[0])[1:]) if makers else ''})"
    required = [each for each in required if each.name.value not in ("self", "cls")]
    return f"{owner}.{name}({_sample_arguments(function.node, required)})"


def _required(function: cst.FunctionDef) -> list[cst.Param]:
    return [each for each in names.parameters(function) if each.default is None and each.star not in ("*", "**")]


def _sample_arguments(scope: cst.CSTNode, parameters: list[cst.Param]) -> str:
    samples: dict[str, str] = {}
    for node in names.walk(scope):
        match node:
            case cst.For(iter=used, target=target) | cst.CompFor(iter=used, target=target):
                sample = _sample_items(target, scope)
            case cst.Subscript(value=used):
                sample = "[3, 1, 3]"
            case cst.ComparisonTarget(operator=cst.In() | cst.NotIn(), comparator=used):
                sample = "[3, 1, 3]"
            case cst.Call(func=cst.Name(called), args=[cst.Arg(value=used), *_]) if called in _TAKING_COLLECTIONS:
                sample = "[3, 1, 3]"
            case cst.Attribute(value=used, attr=cst.Name(method)) if method in _SAMPLE_BY_METHOD:
                sample = _SAMPLE_BY_METHOD[method]
            case _:
                continue
        name = used.attr if isinstance(used, cst.Attribute) else used
        if isinstance(name, cst.Name) and (
            samples.get(name.value) in (None, "[3, 1, 3]") or isinstance(node, cst.Attribute)
        ):
            samples[name.value] = sample
    keywords = {each for node in names.find(scope, cst.Parameters) for each in node.kwonly_params}
    return ", ".join(
        f"{each.name.value}=" * (each in keywords) + samples.get(each.name.value, "3") for each in parameters
    )


def _sample_items(target: cst.BaseExpression, scope: cst.CSTNode) -> str:
    """A list for a loop to go through, by how it unpacks each item or what it asks of it."""
    if isinstance(target, cst.Tuple):
        return repr([tuple(range(first, first + len(target.elements))) for first in (3, 1, 3)])
    keys = [
        key.evaluated_value
        for each in names.find(scope, cst.Subscript)
        if each.value.deep_equals(target)
        for key in names.find(each.slice[0], cst.SimpleString)
    ]
    if keys:
        return repr([dict.fromkeys(keys, value) for value in (3, 1, 3)])
    methods = [each.attr.value for each in names.find(scope, cst.Attribute) if each.value.deep_equals(target)]
    return '["b", "a", "b"]' if any(hasattr(str, each) for each in methods) else "[3, 1, 3]"
