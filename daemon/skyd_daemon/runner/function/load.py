"""Imports one version of a function within its real package, and reports what the import showed."""

import ast
import builtins
import contextlib
import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from .. import repeatable
from ..effects import interpreter_state, logs, metadata
from ..effects.import_reads import ImportAccess, ImportReads
from ..effects.private_state import PrivateState
from ..effects.queries import open_connections
from ..effects.reach import Project, Reach
from ..effects.state import State
from ..effects.variables import variables
from ..errors import LoadError
from ..messages.base import FailureKind
from ..messages.loading import ImportReport, LoadFunction, OriginalNames, ProbedPlaces
from ..sandbox import process_pools
from ..user_code import imported_by, in_project, package_of
from ..values import constructors, recipes
from ..wire import attributes
from . import assumptions, branches, overlay
from .annotations import signature_of
from .definitions import Definition, Place, definitions, names_in, outer_lambdas, place_of, place_of_code
from .importing import import_module
from .placing import place
from .source_file import SourceFile, compiled, lines_of
from .work_folder import WorkFolder

if TYPE_CHECKING:
    from ..context.site import Site

# Under the daemon's own umask every file would be private, and a rewrite could leave out a `chmod` unnoticed.
_USUAL_UMASK = 0o022
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


@dataclass(frozen=True)
class LoadedFunction:
    """The function under test, as every job on it receives it."""

    request: LoadFunction
    path: str
    """The absolute path of its file."""
    module: ModuleType
    owner: Any
    """The class or the module that has it as an attribute."""
    name: str
    """The name of that attribute."""
    function: Callable[..., Any]
    """For a method, this takes `self` as its first argument."""
    signature: inspect.Signature
    node: Definition
    probed: list[tuple[FunctionType, CodeType]]
    """The function and its helpers, each with a copy of its code that has coverage probes."""
    features: range
    """The features that those probes can report."""
    libraries: list[ModuleType]
    """The modules that its file imports."""
    folder: WorkFolder
    state: State
    connections: list[Any] = field(default_factory=list)
    """Those to SQLite that its import has opened."""
    site: "Site | None" = None
    """Given if it is being called within a test."""

    @property
    def root(self) -> str:
        return self.request.root

    @property
    def is_original(self) -> bool:
        return self.request.original is None

    @functools.cached_property
    def lines(self) -> list[str]:
        """The lines of its file."""
        return lines_of(self.request.overlay[self.request.file])

    @functools.cached_property
    def assumptions(self) -> list[str]:
        return assumptions.that_apply(self.request.preparation.assumptions, self.signature, vars(self.module))

    @functools.cached_property
    def private(self) -> PrivateState | None:
        """None if it is judged by itself. All state is then compared, as nothing else can have been made to fit."""
        side = self.request.side
        return PrivateState(Project(self.root), side.layouts) if side else None

    @property
    def accessor(self) -> str:
        """If it is part of a property: "getter", "setter" or "deleter"."""
        declared = inspect.getattr_static(self.owner, self.name)
        if not isinstance(declared, (property, functools.cached_property)) and not inspect.isdatadescriptor(declared):
            return ""
        return _accessor_among(map(ast.unparse, self.node.decorator_list))


def load_function(request: LoadFunction) -> tuple[LoadedFunction, ImportReport]:
    """Import the function into this process. Raise `LoadError` if that fails."""
    os.umask(_USUAL_UMASK)
    process_pools.allow()
    logs.mark_warnings()
    metadata.record_metadata()
    with contextlib.suppress(Exception):  # the import reports why it does not compile
        compiled(request.overlay[request.file], request.path)  # once, for this process and for the fork below
    import_reads = ImportReads(request, _import_with_lazy_modules)
    if not request.preparation.is_project_read_only:  # nothing would keep the real import from writing there
        _check_access(request, import_reads.wait())
    try:
        request, folder = place(request)
        repeatable.move_to(request.root)
        interpreter_state.record_registrations(request.root)
        constructors.prefer(request)
        target, report = _load(request, folder)
    finally:
        # An objection to a read replaces any other error, whose message might quote what was read.
        access = import_reads.wait()
        _check_access(request, access)
    return target, replace(report, reads=access.read)


def _check_access(request: LoadFunction, access: ImportAccess) -> None:
    """Raise `LoadError` if the import lacked a file or a copy to write to, or read a file that it should not."""
    reads, missing = access.read, access.missing
    if request.allowed_reads is None:
        if missing:
            raise LoadError(f"it looks for {missing[0]} in its working folder", FailureKind.MISSING_FILE, missing[0])
        if access.writes_project:
            raise LoadError("it writes into the project", FailureKind.WRITES_PROJECT)
        return
    strays = [*sorted(set(reads) - set(request.allowed_reads)), *missing]
    if strays:
        raise LoadError(f"it reads {strays[0]}, which the original does not", FailureKind.STRAY_READ, strays[0])
    outdated = sorted(overlay.changed_data_files(request).intersection(reads))
    if outdated:
        raise LoadError(f"it reads {outdated[0]}, and only changes to Python files can be put in place for an import")


def _import_related(request: LoadFunction) -> None:
    """Other modules may have subclasses and setters, which can make a change's cache stale."""
    for file in request.side.layouts.related_files if request.side else ():
        path = os.path.join(request.root, file.removesuffix(".py").removesuffix("/__init__"))
        folder = next((folder for folder in request.search_path if path.startswith(f"{folder}/")), request.root)
        with contextlib.suppress(Exception, SystemExit):  # the user's code
            importlib.import_module(os.path.relpath(path, folder).replace("/", "."))


def _load(request: LoadFunction, folder: WorkFolder) -> tuple[LoadedFunction, ImportReport]:
    modules_before = set(sys.modules)
    original, path = request.original, request.path

    with folder.entered():
        interpreter = interpreter_state.InterpreterState()
        began = time.process_time()
        module = import_module(request)
        seconds = time.process_time() - began
        side_effects = interpreter.take()
        _import_related(request)

        owner, attribute, function = _resolve(module, request)
        project = Project(request.root)
        reach = reach_with_lazy_modules(project, [function, owner])
        file = SourceFile(request.overlay[request.file], path)
        reached = _places_reached(reach, path)
        namesakes = [place_of_code(code) for name, code in file.functions if name == request.name]
        tree = file.tree_around(line for line, _ in (*namesakes, *reached))
        defined = list(definitions(tree))
        own_node = _definition_of(function, [node for name, node in defined if name == request.name], request)
        others = [(name, node) for name, node in defined if node is not own_node and place_of(node) in reached]
        used = [(name, node) for name, node in others if _may_run(name, reach)]
        added = _added_by_rewrite(original, used, file, tree, reached) if original and not request.side else []
        import_ahead(imported_by(own_node, *added), request.samples)
        state = State(project, [module, owner], reach, original)
    folder.save()

    mentioned = names_in(own_node)
    helpers = [node for _, node in used if node not in added and node.name in mentioned]
    places = ProbedPlaces(_positions_of([own_node, *added]), _positions_of(helpers))
    probed = branches.ProbedCode(request, file, places)
    setattr(builtins, branches.PROBE, None)
    packages = sorted({package_of(name) for name in file.imported_modules()})
    target = LoadedFunction(
        request=request,
        path=path,
        module=module,
        owner=owner,
        name=attribute,
        function=function,
        signature=signature_of(function),
        node=own_node,
        probed=probed.with_functions(),
        features=probed.features,
        libraries=[sys.modules[name] for name in (*packages, "builtins") if name in sys.modules],
        folder=folder,
        state=state,
        connections=open_connections(),
    )
    file_hashes, libraries = _imported_since(modules_before, request)
    report = ImportReport(
        files=file_hashes,
        libraries=libraries,
        reads=[],
        defined=[name for name, _ in (*file.functions, *file.lambdas)],
        units=probed.units,
        probed=places,
        decorators=list(map(ast.unparse, own_node.decorator_list)),
        state=state.summary(),
        variables={} if original else variables(project, reach),
        overrides=_overrides(owner, original.home_names) if original and not request.side else [],
        imports=packages,
        lacking=[name for name in packages if not _is_installed(name)],
        side_effects=side_effects,
        module=module.__name__,
        django_settings=os.environ.get("DJANGO_SETTINGS_MODULE", "") if request.preparation.django else "",
        seconds=seconds,
        library_files=[] if original else _files_of(libraries),
    )
    return target, report


# Importing the module, and finding the function in it.


def _resolve(module: ModuleType, request: LoadFunction) -> tuple[Any, str, Callable[..., Any]]:
    """Return the function's owner, its name there, and the function itself."""
    *classes, name = attributes(request.name)
    try:
        owner = functools.reduce(getattr, classes, module)
        function = getattr(owner, name)
    except AttributeError:
        raise LoadError(f"importing it does not define {request.name}") from None
    if isinstance(function, property):
        function = _accessor_of(function, request)
    elif isinstance(function, functools.cached_property):
        function = function.func
    if not callable(function):
        raise LoadError(f"its decorator leaves {request.name} as something that cannot be called")

    undecorated = inspect.unwrap(function)
    if inspect.iscoroutinefunction(undecorated) or inspect.isasyncgenfunction(undecorated):
        importlib.import_module("asyncio")  # otherwise the first call in each job would be charged for the import
    code = getattr(undecorated, "__code__", None)
    if request.line and code and code.co_name == name and code.co_firstlineno != request.line:
        where = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
        raise LoadError(f"the {name} that runs is the one at {where}")
    return owner, name, function


def _accessor_of(declared: property, request: LoadFunction) -> Any:
    """The original is known by its line, and a rewrite by the original's decorators."""
    accessors = {"getter": declared.fget, "setter": declared.fset, "deleter": declared.fdel}
    if request.original:
        return accessors[_accessor_among(request.original.decorators)]
    for accessor in filter(None, accessors.values()):
        if getattr(getattr(inspect.unwrap(accessor), "__code__", None), "co_firstlineno", 0) == request.line:
            return accessor
    return declared.fget


def _accessor_among(decorators: Iterable[str]) -> str:
    last_names = {decorator.rpartition(".")[2] for decorator in decorators}
    return min(last_names & {"setter", "deleter"}, default="getter")


def _definition_of(function: Any, namesakes: list[Definition], request: LoadFunction) -> Definition:
    """Return the definition that made this function. If a decorator hides that, assume that it is the last."""
    if not namesakes:  # the compiler has dropped it, as under `if False`
        raise LoadError(f"its definition of {request.name} never runs")
    code = getattr(inspect.unwrap(function), "__code__", None)
    first_line = getattr(code, "co_firstlineno", None)
    for node in namesakes:
        if place_of(node)[0] == first_line:
            return node
    return namesakes[-1]


def _import_with_lazy_modules(request: LoadFunction) -> None:
    owner, _, function = _resolve(import_module(request), request)
    reach_with_lazy_modules(Project(request.root), [function, owner])


def reach_with_lazy_modules(project: Project, starts: list[Any]) -> Reach:
    """Find the code that can be reached, importing the project's modules that it would import only when called.

    A module that is first imported within a call would have no earlier state to compare with.
    """
    reach = Reach(project, starts)
    while reach.import_lazy_modules():
        reach = Reach(project, starts)
    return reach


def import_ahead(modules: list[str], samples: list[str]) -> None:
    """Import now what the function and its inputs would otherwise import again in each job."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    for recipe in samples:
        with contextlib.suppress(Exception):
            recipes.build(recipe, lambda *_: None, live={})
    if "numpy" in sys.modules:  # NumPy imports its `random` on first use, which would be too late to seed it
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy.random")


# Choosing the code that gets coverage probes.


def _places_reached(reach: Reach, path: str) -> set[Place]:
    return {place_of_code(function.__code__) for function in reach.functions if function.__code__.co_filename == path}


def _may_run(qualified_name: str, reach: Reach) -> bool:
    """Return whether a call may run a function that it reaches. A class that it never names was built on import."""
    *classes, name = qualified_name.split(".")
    return not (classes and name in _CONSTRUCTORS) or classes[-1] in reach.names


def _added_by_rewrite(
    original: OriginalNames, used: list[tuple[str, Definition]], file: SourceFile, tree: ast.Module, reached: set[Place]
) -> list[Definition | ast.Lambda]:
    """Return the functions and lambdas that a call may run, and that the original's file does not have."""
    known = set(original.defined)
    functions = [node for name, node in used if name not in known]
    new_places = reached & {place_of_code(code) for text, code in file.lambdas if text not in known}
    return [*functions, *(node for node in outer_lambdas(tree) if place_of(node) in new_places)]


def _positions_of(nodes: Sequence[Definition | ast.Lambda]) -> list[list[int]]:
    return [[node.lineno, node.col_offset] for node in nodes]


# Facts for the report.


def _imported_since(modules_before: set[str], request: LoadFunction) -> tuple[dict[str, str], list[str]]:
    """Return the hashes of the project's files that were imported from disk, and the names of the other new modules."""
    overlay_paths = {os.path.join(request.root, file) for file in request.overlay}
    hashes, libraries = {}, []
    for name, module in list(sys.modules.items()):
        is_in_own_package = package_of(name) == package_of(request.module)
        if name in modules_before and not is_in_own_package:
            continue
        file = getattr(module, "__dict__", {}).get("__file__")  # asking a lazy module itself would load it
        if not isinstance(file, str) or file in overlay_paths:
            continue
        if in_project(file, request.root):
            with open(file, "rb") as stream:
                hashes[request.real_path_of(file)] = hashlib.sha256(stream.read()).hexdigest()
        elif not is_in_own_package:
            libraries.append(name)
    return hashes, libraries


def _files_of(libraries: list[str]) -> list[str]:
    installed = [name for name in libraries if package_of(name) not in sys.stdlib_module_names]
    return [vars(sys.modules[name])["__file__"] for name in installed]


def _overrides(owner: Any, original_names: list[str]) -> list[str]:
    """Return the methods of base classes and subclasses whose names a rewrite gives to new methods of its class."""
    if not isinstance(owner, type):
        return []
    relatives = [*owner.__mro__[1:], *type.__subclasses__(owner)]
    overrides = []
    for name, value in vars(owner).items():
        if name not in original_names and hasattr(value, "__get__"):
            overrides += [f"{relative.__name__}.{name}" for relative in relatives if name in vars(relative)]
    return overrides


def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None
