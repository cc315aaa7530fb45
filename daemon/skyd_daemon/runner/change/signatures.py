"""Finds a call that a function took, and that its new version does not take in the same way."""

import ast

from ..messages.changes import Breakage
from .definitions import Definition, last_name


def narrowing(old: Definition, new: Definition) -> Breakage | None:
    """Both are functions. The check binds a call without making it, so it needs no real arguments."""
    before, after = old.nodes[0].args, new.nodes[0].args
    decorators = set(map(last_name, old.nodes[0].decorator_list))
    if decorators & {"property", "cached_property", "setter", "deleter"}:
        return None
    skipped = 1 if "classmethod" in decorators else 0
    old_places, new_places = (_positional(arguments)[skipped:] for arguments in (before, after))
    has_self = bool(old.owner) and not decorators & {"classmethod", "staticmethod"}
    needed = [name for name in old_places if name in _required(before)]
    needed_keywords = [f"{name}=..." for name in _required(before) if name not in _positional(before)]

    def breakage(what: str, positions: int, *keywords: str, then: str = "") -> Breakage:
        call = ", ".join([*map(str, range(positions)), *dict.fromkeys([*needed_keywords, *keywords])])
        check = f"inspect.signature({old.name}).bind({call})"
        return Breakage(f"{old.name} {what}.", f"assert {check}{then}" if then else check)

    for name in _keywords(before):
        is_self = has_self and name in old_places[:1]
        if (
            name not in _keywords(after)
            and not after.kwarg
            and not is_self
            and name not in _positional(before)[:skipped]
        ):
            place = old_places.index(name) if name in old_places else len(needed)
            later = [f"{other}=..." for other in needed[place:]]
            return breakage(f"no longer takes the argument {name}", min(place, len(needed)), f"{name}=...", *later)
    if len(new_places) < len(old_places) and not after.vararg:
        return breakage("takes fewer arguments by position", len(old_places))
    for place, (name, new_name) in enumerate(zip(old_places, new_places, strict=False)):
        if name != new_name and name in new_places:
            return breakage(
                f"takes {name} in another place", max(place + 1, len(needed)), then=f".arguments[{name!r}] == {place}"
            )
    if before.vararg and not after.vararg:
        return breakage(f"no longer takes *{before.vararg.arg}", len(new_places) + 1)
    if before.kwarg and not after.kwarg:
        return breakage(f"no longer takes **{before.kwarg.arg}", len(needed), "any_other=...")
    given = {*_positional(after)[: skipped + len(needed)], *_required(before)}
    for name in _required(after):
        if name not in given:
            return breakage(f"now needs the argument {name}", len(needed))
    return None


def has_same_parameters(old: Definition, new: Definition) -> bool:
    return ast.dump(old.code[0].args) == ast.dump(new.code[0].args)


def _positional(arguments: ast.arguments) -> list[str]:
    return [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]


def _keywords(arguments: ast.arguments) -> list[str]:
    return [parameter.arg for parameter in (*arguments.args, *arguments.kwonlyargs)]


def _required(arguments: ast.arguments) -> list[str]:
    positional = _positional(arguments)
    by_keyword = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    without_default = positional[: len(positional) - len(arguments.defaults)]
    return [*without_default, *(parameter.arg for parameter, default in by_keyword if default is None)]
