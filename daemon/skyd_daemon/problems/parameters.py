"""Parameters to tune: reading a declaration, and giving a program other values.

One whose name the program assigns a plain number is that number, and a trial rewrites it, so the result stands alone.
Any other reaches the program through `params.json`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from skyd_daemon.errors import Unusable
from skyd_protocol.records import Parameter, Value

NUMBER = r"(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?(?![\w.])"


def declared(declaration: Mapping[str, Any]) -> dict[str, Parameter]:
    """Raises `Unusable` for a declaration that cannot be tuned."""
    found = {}
    for name, fields in declaration.items():
        try:
            found[name] = parameter = replace(msgspec.convert(fields, Parameter), span=None)
        except msgspec.ValidationError as error:
            raise Unusable(f"The parameter {name} is badly declared: {error}.") from error
        if problem := _fault(parameter):
            raise Unusable(f"The parameter {name} is badly declared: {problem}.")
    return found


def _fault(parameter: Parameter) -> str | None:
    default, low, high = parameter.default, parameter.low, parameter.high
    if parameter.type == "categorical":
        return None if default in parameter.choices else "its default is not among its choices"
    if (
        low is None
        or high is None
        or not isinstance(default, int | float)
        or not -1e300 < low <= default <= high < 1e300
    ):
        return "it needs numbers with low <= default <= high"
    if parameter.step is not None and not 0 < parameter.step < 1e300:
        return "its step must be above 0"
    if parameter.type == "int" and any(each != int(each) for each in (low, high, default, parameter.step or 1)):
        return "an int takes whole numbers"
    if parameter.log and (low <= 0 or parameter.step):
        return "log needs a low above 0, and no step"
    return None


def located(parameters: Mapping[str, Parameter], source: str, regions: list[range]) -> dict[str, Parameter]:
    """Give a span, and the number there as its default, to each that is assigned once where the source may change."""
    found = dict(parameters)
    for name, parameter in parameters.items():
        pattern = rf"^[ \t\w]*?\b{re.escape(name)}(?:: ?\w+)? *= *(-?{NUMBER})(?=[ \t]*(?:[;#\r]|//|$))"
        matches = list(re.finditer(pattern, source, re.MULTILINE))
        if parameter.span or parameter.type == "categorical" or len(matches) != 1:
            continue
        written = float(matches[0][1])
        in_place = replace(parameter, default=written, span=matches[0].span(1))
        if any(matches[0].start(1) in region for region in regions) and not _fault(in_place):
            found[name] = replace(in_place, default=int(written)) if parameter.type == "int" else in_place
    return found


def inherited(parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> dict[str, Parameter]:
    """A child starts from its parent's best values. Where they stand in its source must be found again."""
    return {name: replace(each, default=values.get(name, each.default), span=None) for name, each in parameters.items()}


def rewritten(source: str, numbers: Mapping[tuple[int, int], Value]) -> str:
    """The source with another number in each of these spans."""
    for (start, end), value in sorted(numbers.items(), reverse=True):
        source = source[:start] + repr(value) + source[end:]
    return source


def with_values(source: str, parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> str:
    """The source with these values in place of the parameters that stand in it."""
    numbers = {each.span: values[name] for name, each in parameters.items() if each.span}
    return rewritten(source, numbers)


def as_file(parameters: Mapping[str, Parameter], values: Mapping[str, Value]) -> str:
    """The text of a trial's `params.json`; empty if nothing is declared."""
    declaration = {
        name: msgspec.to_builtins(replace(each, span=None)) | {"value": values.get(name, each.default)}
        for name, each in parameters.items()
    }
    return json.dumps(declaration, indent=2) + "\n" if declaration else ""
