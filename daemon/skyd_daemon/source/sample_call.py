"""Writes the form of a function's call, with a placeholder for each argument that the user is to fill in."""

import libcst as cst

from skyd_daemon.source import names
from skyd_daemon.source.parse import FunctionNode


def guess_call(function: FunctionNode) -> str:
    """Return such as `rows(<session>)` or `Cart(<items>).total()`. Only the runner can make up real arguments."""
    required = _required_parameters(function.node)
    if function.owner is None:
        return f"{function.name}({_placeholders(required, function.node)})"
    receiver, _, method = function.name.rpartition(".")
    if required and required[0].name.value == "self":
        receiver += f"({_constructor_placeholders(function.owner)})"
    if any(names.code(decorator.decorator).endswith("property") for decorator in function.node.decorators):
        return f"{receiver}.{method}"
    required = [parameter for parameter in required if parameter.name.value not in ("self", "cls")]
    return f"{receiver}.{method}({_placeholders(required, function.node)})"


def _constructor_placeholders(owner: cst.ClassDef) -> str:
    for statement in owner.body.body:
        if isinstance(statement, cst.FunctionDef) and statement.name.value == "__init__":
            return _placeholders(_required_parameters(statement)[1:], statement)
    has_constructor_elsewhere = owner.bases or owner.decorators
    return "<arguments>" if has_constructor_elsewhere else ""


def _required_parameters(function: cst.FunctionDef) -> list[cst.Param]:
    parameters = names.parameters(function)
    return [parameter for parameter in parameters if parameter.default is None and parameter.star not in ("*", "**")]


def _placeholders(parameters: list[cst.Param], function: cst.FunctionDef) -> str:
    arguments = []
    for parameter in parameters:
        name = parameter.name.value
        arguments.append(f"{name}=<{name}>" if parameter in function.params.kwonly_params else f"<{name}>")
    return ", ".join(arguments)
