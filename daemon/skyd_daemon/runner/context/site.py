"""Makes the function, as a test has just called it, ready for jobs."""

import contextlib
import contextvars
import dataclasses
import gc
import inspect
import os
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .. import repeatable
from ..effects.queries import open_connections
from ..effects.reach import Project
from ..effects.services import Services
from ..effects.tables import Tables
from ..function.annotations import signature_of
from ..function.load import LoadedFunction
from ..function.work_folder import WorkFolder
from ..messages.tests import SiteRequest
from ..values.formats import Pairs, Recipe
from ..values.live import LiveObjects
from .arguments import Arguments
from .entry import Entry
from .function import load_within_test
from .notes import Notes, Plan
from .patches import Patches


@dataclass(frozen=True)
class CaughtCall:
    """A call that has reached its site, and has not yet begun its work."""

    plan: Plan
    notes: Notes
    request: SiteRequest
    entry: Entry
    arguments: dict[str, Any]
    patches: Patches
    """What the test has patched. These are removed while skyd's own code runs."""


@dataclass(frozen=True)
class Site:
    """What a job has at a site, besides the function."""

    pairs: Pairs
    """The recipes of the arguments that the test gave."""
    values: dict[str, Any]
    """The live objects that a recipe may name."""
    recipe_of_data: Callable[[Any], Recipe]
    objects: LiveObjects
    services: Services
    tables: Tables
    patches: Patches
    is_in_place: bool
    """Whether this is the test's own process, which must be able to go on afterwards."""


def load_site(caught: CaughtCall, folder: WorkFolder, function: Callable[..., Any]) -> LoadedFunction:
    """`function` is the entry's, or a wrapper of it. Raises `LoadError` if no job can be done here."""
    entry, request = caught.entry, caught.plan.request
    repeatable.stay_at(f"{caught.request.test}/{caught.request.call}")
    arguments = dict(caught.arguments)
    described: Callable[..., Any] = entry.body
    if entry.takes_class:
        owner = arguments.pop(next(iter(arguments)))
        function, described = types.MethodType(function, owner), types.MethodType(described, owner)
    if caught.patches:
        function = _with_patches(function, caught.patches)

    target = load_within_test(request, entry, function, signature_of(described), folder)
    is_in_place = caught.request.job is not None
    writer = Arguments(request.function)
    surroundings = {**_context_variables(), **_patched_in_by_test(), **caught.patches.replacements}
    must_be_live = set(arguments) if is_in_place else writer.sharing(arguments)
    pairs, values, objects = _watch_arguments(
        arguments, must_be_live, surroundings, writer, Project(request.function.root)
    )
    tables = Tables(open_connections(), may_roll_back=not is_in_place)
    site = Site(pairs, values, writer.of_data, objects, Services(objects.names), tables, caught.patches, is_in_place)
    return dataclasses.replace(target, site=site)


def _with_patches(function: Callable[..., Any], patches: Patches) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        with patches.applied():
            return function(*arguments, **options)

    return call


def _watch_arguments(
    arguments: dict[str, Any], must_be_live: set[str], surroundings: dict[str, Any], writer: Arguments, project: Project
) -> tuple[Pairs, dict[str, Any], LiveObjects]:
    """An argument that a live object holds is live too, since a copy would not be the one that it holds."""
    while True:
        pairs, values = writer.at_site(arguments, must_be_live)
        objects = LiveObjects({**values, **surroundings}, project.has_class)
        held = {name for name, value in arguments.items() if name not in values and id(value) in objects.names}
        if not held:
            return pairs, values, objects
        must_be_live |= held


def _patched_in_by_test() -> dict[str, Any]:
    """What `monkeypatch` and `mock.patch` have put in place. A fake may keep a record of an effect."""
    places = []
    for patcher in gc.get_objects():
        kind = type(patcher)
        if kind.__name__ == "MonkeyPatch" and kind.__module__ == "_pytest.monkeypatch":
            places += [(owner, name) for owner, name, _ in patcher._setattr]
        elif kind.__name__ == "_patch" and kind.__module__.endswith("mock") and "target" in vars(patcher):
            places.append((patcher.target, patcher.attribute))
    found = {}
    for owner, name in places:
        owner_name = owner.__name__ if issubclass(type(owner), (type, types.ModuleType)) else type(owner).__name__
        found[f"{owner_name}.{name}"] = inspect.getattr_static(owner, name, None)
    return dict(sorted(found.items()))


def _context_variables() -> dict[str, Any]:
    """A web framework keeps the present request in one. Those of the standard library and NumPy hold only settings."""
    found = {}
    for variable, value in contextvars.copy_context().items():
        package = str(type(value).__module__).partition(".")[0]
        if package not in ("decimal", "numpy", "warnings", "_py_warnings"):
            found[variable.name] = value
    return dict(sorted(found.items()))


@contextlib.contextmanager
def undisturbed(entry: Entry) -> Iterator[None]:
    """Within this block the function has its real code, nothing traces it, and the test captures none of its output."""
    streams, tracers = (sys.stdout, sys.stderr), (sys.gettrace(), sys.getprofile())
    entry.body.__code__ = entry.real_code
    sys.settrace(None)
    sys.setprofile(None)
    sys.stdout, sys.stderr = (os.fdopen(descriptor, "w", encoding="utf-8", closefd=False) for descriptor in (1, 2))
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
        sys.settrace(tracers[0])
        sys.setprofile(tracers[1])
        entry.body.__code__ = entry.reporting_code
