"""Guesses at a call of a function from how it uses its parameters. The guess is shown to the user, to be corrected."""

import libcst as cst

from skyd_daemon.source import names
from skyd_daemon.source.parse import FunctionNode

_NUMBERS = (3, 1, 3)
_A_NUMBER = "3"
_A_LIST = repr(list(_NUMBERS))
_A_LIST_OF_STRINGS = '["b", "a", "b"]'
_SAMPLE_BY_METHOD = {
    **dict.fromkeys(("split", "lower", "upper", "strip", "startswith", "replace", "splitlines"), '"b a b"'),
    **dict.fromkeys(("items", "keys", "values", "get"), '{"a": 1, "b": 2}'),
}
_FUNCTIONS_OF_COLLECTIONS = ("len", "sorted", "reversed", "enumerate", "zip", "list", "tuple", "set", "Counter", "sum")


def guess_call(function: FunctionNode) -> str:
    """Return the code of a call, such as `dedupe([3, 1, 3])` or `Cart(3).total()`."""
    required = _required_parameters(function.node)
    if function.owner is None:
        return f"{function.name}({_arguments(required, function.node)})"
    receiver, _, method = function.name.rpartition(".")
    if required and required[0].name.value == "self":
        receiver += f"({_constructor_arguments(function.owner)})"
    required = [parameter for parameter in required if parameter.name.value not in ("self", "cls")]
    return f"{receiver}.{method}({_arguments(required, function.node)})"


def _constructor_arguments(owner: cst.ClassDef) -> str:
    for method in names.find(owner, cst.FunctionDef):
        if method.name.value == "__init__":
            # A constructor mostly stores its arguments, so it is the whole class that shows how they are used.
            return _arguments(_required_parameters(method)[1:], owner)
    return ""


def _required_parameters(function: cst.FunctionDef) -> list[cst.Param]:
    parameters = names.parameters(function)
    return [parameter for parameter in parameters if parameter.default is None and parameter.star not in ("*", "**")]


def _arguments(parameters: list[cst.Param], code: cst.CSTNode) -> str:
    """Return arguments for the parameters, going by how `code` uses variables and attributes of the same names."""
    samples = _samples_by_name(code)
    keyword_only = {parameter for group in names.find(code, cst.Parameters) for parameter in group.kwonly_params}
    arguments = []
    for parameter in parameters:
        name = parameter.name.value
        sample = samples.get(name, _A_NUMBER)
        arguments.append(f"{name}={sample}" if parameter in keyword_only else sample)
    return ", ".join(arguments)


def _samples_by_name(code: cst.CSTNode) -> dict[str, str]:
    samples: dict[str, str] = {}
    for node in names.walk(code):
        match node:
            case cst.For(iter=used, target=target) | cst.CompFor(iter=used, target=target):
                sample = _list_for_loop(target, code)
            case cst.Subscript(value=used) | cst.ComparisonTarget(operator=cst.In() | cst.NotIn(), comparator=used):
                sample = _A_LIST
            case cst.Call(func=cst.Name(called), args=[cst.Arg(value=used), *_]) if called in _FUNCTIONS_OF_COLLECTIONS:
                sample = _A_LIST
            case cst.Attribute(value=used, attr=cst.Name(method)) if method in _SAMPLE_BY_METHOD:
                sample = _SAMPLE_BY_METHOD[method]
            case _:
                continue
        name = used.attr if isinstance(used, cst.Attribute) else used
        if not isinstance(name, cst.Name):
            continue
        # A list of numbers is the weakest guess, which any other replaces. A method's name is the strongest.
        if samples.get(name.value, _A_LIST) == _A_LIST or isinstance(node, cst.Attribute):
            samples[name.value] = sample
    return samples


def _list_for_loop(target: cst.BaseExpression, code: cst.CSTNode) -> str:
    """Return a list for a loop to go through, going by how the loop unpacks, indexes or calls each item."""
    if isinstance(target, cst.Tuple):
        return repr([tuple(range(first, first + len(target.elements))) for first in _NUMBERS])
    keys = []
    for subscript in names.find(code, cst.Subscript):
        if subscript.value.deep_equals(target):
            keys += [string.evaluated_value for string in names.find(subscript.slice[0], cst.SimpleString)]
    if keys:
        return repr([dict.fromkeys(keys, number) for number in _NUMBERS])
    for attribute in names.find(code, cst.Attribute):
        if attribute.value.deep_equals(target) and hasattr(str, attribute.attr.value):
            return _A_LIST_OF_STRINGS
    return _A_LIST
