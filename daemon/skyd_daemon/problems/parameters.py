"""Parameters to tune: reading their declaration, and giving a program other values for them.

If the program assigns a plain number to a parameter's name, a trial rewrites that number, so that the result stands
alone. Any other parameter reaches the program through `params.json`.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from skyd_daemon.errors import Unusable
from skyd_protocol.records import Parameter, Value

NUMBER = r"(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?(?![\w.])"

_LARGEST = 1e300
_LARGEST_INTEGER = 2**63 - 1  # that the protocol carries


def declared(declaration: Mapping[str, Any]) -> dict[str, Parameter]:
    """The parameters in the contents of a `params.json`. Raises `Unusable` for one that cannot be tuned."""
    parameters = {}
    for name, fields in declaration.items():
        try:
            parameters[name] = replace(msgspec.convert(fields, Parameter), span=None)
        except msgspec.ValidationError as error:
            raise Unusable(f"The parameter {name} is badly declared: {error}.") from error
        if fault := _fault(parameters[name]):
            raise Unusable(f"The parameter {name} is badly declared: {fault}.")
    return parameters


def _fault(parameter: Parameter) -> str | None:
    default, low, high = parameter.default, parameter.low, parameter.high
    for value in (default, low, high, parameter.step, *parameter.choices):
        if parameter.type == "int" and isinstance(value, float) and math.isfinite(value):
            value = int(value)
        if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
            return "a whole number must fit into 64 bits"
    if parameter.type == "categorical":
        return None if default in parameter.choices else "its default is not among its choices"
    if low is None or high is None or not isinstance(default, int | float):
        return "it needs numbers with low <= default <= high"
    if not -_LARGEST < low <= default <= high < _LARGEST:
        return "it needs numbers with low <= default <= high"
    if parameter.step is not None and not 0 < parameter.step < _LARGEST:
        return "its step must be above 0"
    if parameter.type == "int" and any(number != int(number) for number in (low, high, default, parameter.step or 1)):
        return "an int takes whole numbers"
    if parameter.log and (low <= 0 or parameter.step):
        return "log needs a low above 0, and no step"
    return None


def located(parameters: Mapping[str, Parameter], source: str, editable: list[range]) -> dict[str, Parameter]:
    """The parameters, with a span for each that the source assigns exactly once, in a part that may be edited."""
    return {name: _locate(name, parameter, source, editable) for name, parameter in parameters.items()}


def _locate(name: str, parameter: Parameter, source: str, editable: list[range]) -> Parameter:
    """The number in the source becomes the default."""
    if parameter.span or parameter.type == "categorical":
        return parameter
    assignment = rf"^[ \t\w]*?\b{re.escape(name)}(?:: ?\w+)? *= *(-?{NUMBER})(?=[ \t]*(?:[;#\r]|//|$))"
    matches = list(re.finditer(assignment, source, re.MULTILINE))
    if len(matches) != 1 or not any(matches[0].start(1) in region for region in editable):
        return parameter
    number = float(matches[0][1])
    in_source = replace(parameter, default=number, span=matches[0].span(1))
    if _fault(in_source):
        return parameter
    if parameter.type == "int":
        return replace(in_source, default=int(number))
    return in_source


def inherited(parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> dict[str, Parameter]:
    """A parent's parameters for its child, which starts from the parent's best values and has its own spans."""
    return {
        name: replace(parameter, default=values.get(name, parameter.default), span=None)
        for name, parameter in parameters.items()
    }


def rewritten(source: str, numbers: Mapping[tuple[int, int], Value]) -> str:
    """The source with another number in each of these spans."""
    for (start, end), value in sorted(numbers.items(), reverse=True):
        source = source[:start] + repr(value) + source[end:]
    return source


def with_values(source: str, parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> str:
    """The source with these values in place of the parameters that stand in it."""
    numbers = {parameter.span: values[name] for name, parameter in parameters.items() if parameter.span}
    return rewritten(source, numbers)


def as_file(parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> str:
    """The text of a trial's `params.json`, which is empty if nothing is declared."""
    if not parameters:
        return ""
    declaration = {}
    for name, parameter in parameters.items():
        fields = msgspec.to_builtins(replace(parameter, span=None))
        declaration[name] = fields | {"value": values.get(name, parameter.default)}
    return json.dumps(declaration, indent=2) + "\n"
