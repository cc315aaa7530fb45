"""The job that lists what a caller can do after a call: with its arguments, its result and its module.

The list goes to the worker, which draws their values. `PossibleStep` in `judge/worker/inputs/steps.py` has its keys.
"""

import contextlib
import copy
import dis
import functools
import inspect
import itertools
import json
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

from .. import repeatable
from ..change.tree import is_private
from ..effects.private_state import functions_in
from ..effects.reach import Project, Reach, wrapped_by
from ..effects.variables import variables
from ..effects.watcher import Effects
from ..messages.calls import DEPTH, FindSteps, PossibleSteps, Reader
from ..values.formats import Recipe
from ..values.introspection import attributes_of, is_importable, name_of
from ..values.recipes import recipe_of
from ..values.trees import IteratorContents
from ..wire import AGAIN, has_node
from . import call as calling
from . import callbacks, shapes
from .annotations import signature_of
from .definitions import nested_code
from .load import LoadedFunction
from .steps import place_in

_Step = dict[str, Any]

_MOST_RECEIVERS = 5
_MOST_PARTS = 200
_ITEMS_SEARCHED = 3
_ITEMS_READ_IN_TURNS = 20
_LONGEST_RECIPE = 600
_MOST_READS_OF_A_COPY = 6
_MOST_OTHER_FUNCTIONS = 20
_WORDS_FOR_COPYING = ("copy", "clone", "replace", "__class__", "__new__")

# For each special method, an expression that runs it on the receiver `{r}`.
_READING = {
    **{f"__{name}__": f"{name}({{r}})" for name in ("repr", "str", "len", "bool", "int", "float", "iter", "reversed")},
    "__copy__": "copy.copy({r})",
    "__getstate__": "copy.copy({r})",
    "__reduce__": "copy.copy({r})",
}
_WITH_ANOTHER = {
    "__eq__": "{r} == {{0}}",
    "__ne__": "{r} != {{0}}",
    "__hash__": "hash({r}) == hash({{0}})",
    "__lt__": "{r} < {{0}}",
    "__le__": "{r} <= {{0}}",
    "__gt__": "{r} > {{0}}",
    "__ge__": "{r} >= {{0}}",
    "__add__": "{r} + {{0}}",
    "__sub__": "{r} - {{0}}",
    "__and__": "{r} & {{0}}",
    "__or__": "{r} | {{0}}",
}
_WITH_VALUES = {
    "__contains__": "{{0}} in {r}",
    "__getitem__": "{r}[{{0}}]",
    "__setitem__": "{r}[{{0}}] = {{1}}",
    "__delitem__": "{r}.__delitem__({{0}})",
    "__next__": "next({r})",
}


def find_steps(target: LoadedFunction, job: FindSteps) -> Iterator[PossibleSteps]:
    repeatable.begin_call()
    call = calling.Call(target, job.recipe, DEPTH)
    with contextlib.closing(Effects(target, closely=True)) as effects, effects.listening():
        calling.make([call])
    project = Project(target.root)
    named = {**call.arguments, "result": call.result}

    steps: list[_Step] = []
    receivers = _receivers_in(named, project)
    for receiver, value in receivers:
        steps += _steps_on(receiver, value, project)
    for name, value in named.items():  # the caller still holds these
        steps += _changes_in_place(name, value) if type(value) in (list, dict, set) and name.isidentifier() else ()
    if job.with_module and type(call.result) is IteratorContents:  # two at once may share what they should not
        steps.append({"template": f"list(zip(range({_ITEMS_READ_IN_TURNS}), {AGAIN}, {AGAIN}))"})
    if job.states:
        steps += [step for receiver, value in receivers for step in _ways_to_copy(receiver, value)]
    if job.with_module:
        steps += _steps_on_modules(target, job.states, project)
        steps += _steps_on_subclasses(target, project)
    objects = [recipe for _, value in receivers if not callable(value) for recipe in _recipes_of([value])]
    description = {"steps": steps, "pool": _recipes_of(_parts_of(list(named.values()), project)), "objects": objects}
    yield PossibleSteps(json.dumps(description), list(_readers_of(job.states, named, target)))


# The receivers.


def _receivers_in(named: dict[str, Any], project: Project) -> list[tuple[str, Any]]:
    """Return one of the project's objects for each class, and any local functions, each after the way to it."""
    waiting = sorted(named.items(), key=lambda pair: pair[0] != "result")
    receivers: dict[Any, tuple[str, Any]] = {}
    for expression, value in itertools.islice(waiting, _MOST_PARTS):  # the list grows meanwhile
        kind = type(value)
        is_local = issubclass(kind, type | types.FunctionType) and not is_importable(value)
        if is_local and expression.startswith("result"):
            receivers[expression] = expression, value
        elif kind is IteratorContents:
            waiting += [(f"result[{index}]", item) for index, item in enumerate(value.items[:_ITEMS_SEARCHED])]
        elif kind in (list, tuple):
            waiting += [(f"{expression}[{index}]", item) for index, item in enumerate(value[:_ITEMS_SEARCHED])]
        elif kind is dict:
            keys = [key for key in value if type(key) is int or (type(key) is str and key.isidentifier())]
            waiting += [(f"{expression}[{key!r}]", value[key]) for key in keys[:_ITEMS_SEARCHED]]
        elif project.has_class(kind) and kind not in receivers:
            receivers[kind] = expression, value
            waiting += [(f"{expression}.{name}", part) for name, part in _public_attributes(value).items()]
    return list(receivers.values())[:_MOST_RECEIVERS]


def _public_attributes(value: Any) -> dict[str, Any]:
    return {name: part for name, part in attributes_of(value).items() if name.isidentifier() and name[0] != "_"}


def _members_of(kind: type, project: Project) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for base in filter(project.has_class, reversed(kind.__mro__)):
        members.update(vars(base))
    return {name: member for name, member in members.items() if not is_private(name)}


# The steps.


def _steps_on(receiver: str, value: Any, project: Project) -> Iterator[_Step]:
    if type(value) is types.FunctionType:
        yield from _calls_of(receiver, value)
        return
    if issubclass(type(value), type):
        yield from _steps_on_class(receiver, value, project)
        return
    yield from _changes_in_place(receiver, value)
    for name, part in _public_attributes(value).items():
        yield from _steps_on_attribute(f"{receiver}.{name}", part, can_be_set=True)
    for name, member in _members_of(type(value), project).items():
        if type(member) is types.FunctionType and not name.startswith("__") and _may_make_another(member, type(value)):
            yield from _reads_after(_calls_of(f"{receiver}.{name}", getattr(value, name)), value, project)
        if name.startswith("__"):
            yield from _special_steps(receiver, name, member, value)
        elif isinstance(member, property | functools.cached_property):
            with contextlib.suppress(Exception):  # the user's code
                can_be_set = isinstance(member, property) and member.fset is not None
                yield from _steps_on_attribute(f"{receiver}.{name}", getattr(value, name), can_be_set)
        elif type(member) is types.FunctionType or (wrapped_by(member) and callable(member)):
            yield from _calls_of(f"{receiver}.{name}", getattr(value, name))


def _ways_to_copy(receiver: str, value: Any) -> Iterator[_Step]:
    """New private state may hold what cannot be copied, such as a lambda or a lock."""
    with contextlib.suppress(Exception):  # the original does not allow it either
        copy.deepcopy(value)
        yield {"template": f"copy.deepcopy({receiver})"}
        pickle.loads(pickle.dumps(value))
        yield {"template": f"pickle.loads(pickle.dumps({receiver}))"}


def _may_make_another(method: types.FunctionType, kind: type) -> bool:
    names = [name.lower() for name in method.__code__.co_names]
    return kind.__name__.lower() in names or any(word in name for name in names for word in _WORDS_FOR_COPYING)


def _reads_after(calls: Iterator[_Step], value: Any, project: Project) -> Iterator[_Step]:
    """A copy may carry along what the object has cached."""
    reads = []
    for name, member in _members_of(type(value), project).items():
        if isinstance(member, property | functools.cached_property):
            reads.append(f".{name}")
        elif type(member) is types.FunctionType and member.__code__.co_argcount == 1 and name != "__init__":
            reads.append(f".{name}()")
    for call, read in itertools.product(itertools.islice(calls, 2), reads[:_MOST_READS_OF_A_COPY]):
        yield {"template": call["template"] + read, "values": call["values"]}


def _steps_on_class(receiver: str, kind: type, project: Project) -> Iterator[_Step]:
    """A class that a call has made is constructed anew in each step."""
    for construction in _calls_of(receiver, kind):
        yield construction
        for name, member in _members_of(kind, project).items():
            instance, values = construction["template"], construction["values"]
            if type(member) is types.FunctionType and (name == "__call__" or not name.startswith("__")):
                method = types.MethodType(member, kind)
                yield from _calls_of(f"{instance}.{name}", method, values)
            elif not name.startswith("__"):
                yield {"template": f"{instance}.{name}", "values": values}


def _special_steps(receiver: str, name: str, member: Any, value: Any) -> Iterator[_Step]:
    if type(member) is not types.FunctionType:
        return
    if name in _READING:
        yield {"template": _READING[name].format(r=receiver), "only_reads": True}
    elif name in _WITH_ANOTHER:
        template = _WITH_ANOTHER[name].format(r=receiver)
        yield {"template": template.format(receiver), "only_reads": True}
        yield {
            "template": template,
            "values": [{"name": "", "shape": {"kind": "unknown", "name": name_of(type(value))}}],
        }
    elif name in _WITH_VALUES:
        yield {"template": _WITH_VALUES[name].format(r=receiver), "values": _parameters_of(getattr(value, name))}
    elif name == "__call__":
        yield from _calls_of(receiver, value.__call__)


def _steps_on_attribute(expression: str, value: Any, can_be_set: bool) -> Iterator[_Step]:
    yield {"template": expression, "only_reads": True}
    if can_be_set and value is not None and (values := _like(value)):
        yield {"template": f"{expression} = {{0}}", "values": values}
    yield from _changes_in_place(expression, value)


def _changes_in_place(expression: str, value: Any) -> Iterator[_Step]:
    if not issubclass(type(value), list | dict | set) or not value:
        return
    yield {"template": f"{expression}.clear()"}
    first = next(iter(value))
    if isinstance(value, dict):
        if len(values := _like(first) + _like(value[first])) == 2:
            yield {"template": f"{expression}[{{0}}] = {{1}}", "values": values}
    elif values := _like(first):
        yield {"template": f"{expression}.{'append' if isinstance(value, list) else 'add'}({{0}})", "values": values}
    if isinstance(value, list):
        yield {"template": f"{expression}.reverse()"}


def _like(value: Any) -> list[shapes.Field]:
    """Return a field whose values take after this one, or none if it has no recipe."""
    return [{"name": "", "shape": {"kind": "unknown", "values": [recipe]}} for recipe in _recipes_of([value])]


def _calls_of(callee: str, function: Any, earlier: list[shapes.Field] | None = None) -> Iterator[_Step]:
    """Yield a call with the required arguments, and one with each optional one. `callee` takes the `earlier` values."""
    parameters = [field for field in _parameters_of(function) if field["role"] != "var_keyword"]
    required = [field for field in parameters if not field.get("optional")]
    returns_value = not callbacks.is_procedure(inspect.unwrap(getattr(function, "__func__", function)))
    for more in ([], *([field] for field in parameters if field.get("optional"))):
        values, written = list(earlier or ()), []
        for field in (*required, *more):
            slot = f"{{{len(values)}}}"
            if field["role"] == "var_positional":
                field = {**field, "shape": field["shape"]["item"]}
            elif field["role"] == "keyword_only" or field in more:
                slot = f"{field['name']}={slot}"
            values.append(field)
            written.append(slot)
        only_reads = returns_value and not values
        yield {"template": f"{callee}({', '.join(written)})", "values": values, "only_reads": only_reads}


def _parameters_of(function: Any) -> list[shapes.Field]:
    try:
        scope = vars(sys.modules[function.__module__])
        return shapes.parameters_of(function, signature_of(function), scope)
    except (TypeError, ValueError, KeyError, AttributeError):
        return []


def _steps_on_modules(target: LoadedFunction, states: list[str], project: Project) -> Iterator[_Step]:
    """Call the public functions that share a variable with this one, by themselves or through private helpers."""
    scope = vars(target.module)
    wanted = {state.rpartition(".")[2] for state in states}
    wanted |= {name for name in _names_used_by(target.function, scope) if _is_variable(scope.get(name, callable))}
    wanted.update(variables(project, Reach(project, [target.function])))  # these may be in other modules
    found = []
    for module in dict.fromkeys([target.module, *project.modules().values()]):
        if project.is_in_tests(module) or is_private(module.__name__.rpartition(".")[2]):
            continue
        for name, value in vars(module).items():
            is_own = any(map(project.has_function, (value, *wrapped_by(value))))
            is_other = is_own and getattr(value, "__module__", "") == module.__name__ and value is not target.function
            if is_other and not is_private(name) and wanted & _names_used_by(value, vars(module)):
                found.append((f"{_expression_for(module.__name__)}.{name}", value))
    for expression, function in found[:_MOST_OTHER_FUNCTIONS]:
        yield from _calls_of(expression, function)


def _steps_on_subclasses(target: LoadedFunction, project: Project) -> Iterator[_Step]:
    """What a class method keeps in its class, a subclass inherits."""
    if isinstance(target.owner, type) and type(vars(target.owner).get(target.name)) is classmethod:
        subclasses: list[type] = type.__subclasses__(target.owner)
        for kind in list(filter(is_importable, filter(project.has_class, subclasses)))[:_MOST_RECEIVERS]:
            expression = f"{_expression_for(kind.__module__)}.{kind.__qualname__}.{target.name}"
            yield from _calls_of(expression, getattr(kind, target.name))


def _expression_for(module: str) -> str:
    return f"importlib.import_module({module!r})"


def _is_variable(value: Any) -> bool:
    return not callable(value) and not isinstance(value, types.ModuleType)


def _names_used_by(function: Any, scope: dict[str, Any]) -> set[str]:
    names: set[str] = set()
    functions = [function]
    for current in functions:  # the list grows meanwhile
        code = getattr(inspect.unwrap(current), "__code__", None)
        new = {name for part in (code, *nested_code(code)) for name in part.co_names} - names if code else set()
        names |= new
        functions += [scope[name] for name in sorted(new) if is_private(name) and callable(scope.get(name))]
    return names


# Values for the steps.


def _parts_of(values: list[Any], project: Project) -> list[Any]:
    """Return these values and what they hold, the outermost first."""
    parts = list(values)
    for part in itertools.islice(parts, _MOST_PARTS):  # the list grows meanwhile
        if type(part) is IteratorContents:
            parts += part.items[:_ITEMS_SEARCHED]
        elif issubclass(type(part), dict):
            parts += itertools.chain.from_iterable(itertools.islice(dict.items(part), _ITEMS_SEARCHED))
        elif type(part) in (list, tuple, set, frozenset):
            parts += itertools.islice(part, _ITEMS_SEARCHED)
        elif project.has_class(type(part)):
            parts += attributes_of(part).values()
    return [part for part in parts[:_MOST_PARTS] if part is not None and type(part) is not IteratorContents]


def _recipes_of(values: list[Any]) -> list[Recipe]:
    texts = []
    for value in values:
        with contextlib.suppress(Exception):  # pickle raises whatever the value does
            texts.append(json.dumps(recipe_of(value)))
    usable = [text for text in dict.fromkeys(texts) if len(text) < _LONGEST_RECIPE and not has_node(text, "blank")]
    return list(map(json.loads, usable))


# The readers of private state.


def _readers_of(states: list[str], named: dict[str, Any], target: LoadedFunction) -> Iterator[Reader]:
    """A method of an unrelated class that reads its own attribute of the same name does not count."""
    project, side = Project(target.root), target.request.side
    changed = {f"{watched.file}:{watched.line}" for watched in side.watched} if side else set()
    related = {base for part in _parts_of(list(named.values()), project) for base in type(part).__mro__}
    related.update(getattr(target.owner, "__mro__", ()))
    for holder, function in functions_in(project):
        place = place_in(target.root, function.__code__)
        for state in states if place not in changed else ():
            is_related = holder in related or not isinstance(holder, type)
            if _reads(function, state.rpartition(".")[2], through_self=is_related):
                yield Reader(state, function.__qualname__, place)


def _reads(function: types.FunctionType, name: str, through_self: bool) -> bool:
    for code in (function.__code__, *nested_code(function.__code__)):
        if name in code.co_names:
            for before, step in itertools.pairwise(dis.get_instructions(code)):
                is_read = step.argval == name and step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL")
                if is_read and (through_self or before.argval != "self"):
                    return True
    return False
