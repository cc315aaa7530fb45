"""The request that imports a function's module, and the report on what the import showed."""

import os
from dataclasses import dataclass, field

from .base import Load
from .changes import Side
from .preparation import Preparation
from .units import CodeUnit


@dataclass(frozen=True)
class StateSummary:
    """The project's state just after the import. See `runner.effects.state`."""

    names: list[str]
    """The names that appear in the function and in the code that it can call."""
    home_names: list[str]
    """The names that the function's own module and class define."""
    reached: list[str]
    """The qualified names of the values that the function can reach."""
    digests: dict[str, str]
    """A hash of each value, by its qualified name."""
    opaque: dict[str, str]
    """The type of each reachable value that cannot be compared."""


@dataclass(frozen=True)
class ProcessChange:
    """Something that code has done to the process itself. See `runner.effects.interpreter_state`."""

    act: str
    """Words that follow "it tries to", such as "change the recursion limit". The same act has the same words."""
    new_value: str | None = None
    is_usual_for_libraries: bool = False
    """Whether importing a well-behaved library may do this."""

    def __str__(self) -> str:
        return self.act if self.new_value is None else f"{self.act} to {self.new_value}"


@dataclass(frozen=True)
class ProbedPlaces:
    """The definitions that have coverage probes, each by its line and column. Their order numbers the features."""

    own: list[list[int]]
    """The function itself, and then any that a rewrite adds."""
    helpers: list[list[int]]
    """Those of the same file that it names. The functions that a `Side` watches get probes too."""


@dataclass(frozen=True)
class ImportReport:
    """What importing the function's module showed."""

    files: dict[str, str]
    """The hash of each project module that was imported from disk, by its absolute path."""
    libraries: list[str]
    """The other modules that were imported."""
    reads: list[str]
    """The project's data files that were read."""
    defined: list[str]
    """The qualified names of the file's functions, and the source of its lambdas."""
    units: list[CodeUnit]
    probed: ProbedPlaces
    decorators: list[str]
    """The source of each of the function's decorators, outermost first."""
    state: StateSummary
    variables: dict[str, str]
    """For the original only. See `runner.effects.variables`."""
    overrides: list[str]
    """For a rewrite only: the methods of base classes and subclasses whose names it gives to new methods."""
    imports: list[str]
    """The top-level packages that the file's `import` statements name."""
    lacking: list[str]
    """Those of the `imports` that are not installed."""
    side_effects: list[ProcessChange]
    seconds: float
    """The processor time that the import took, which a busy machine does not add to."""
    module: str = ""
    """The name under which it was imported."""
    django_settings: str = ""
    """The module from which Django was set up, if it was."""
    library_files: list[str] = field(default_factory=list)
    """For the original only: the files of the installed packages that were imported."""


@dataclass(frozen=True)
class OriginalNames:
    """The parts of the original's `ImportReport` that tell which functions and values a rewrite adds."""

    defined: list[str]
    decorators: list[str]
    names: list[str]
    home_names: list[str]
    reached: list[str]


@dataclass(frozen=True)
class LoadFunction(Load[ImportReport]):
    """Import one version of a function. Paths are relative to the project's root, unless they say otherwise."""

    root: str
    file: str
    """The file that defines the function. It is always one of the `overlay`."""
    module: str
    name: str
    """The function's qualified name within the module."""
    line: int | None
    """If it is given, the name must lead to the definition that starts on this line."""
    overlay: dict[str, str]
    """The text to use for each of these files, in place of what is on disk. See `runner.function.overlay`."""
    search_path: list[str]
    """The absolute folders to put first on `sys.path`."""
    readable: list[str]
    """The absolute folders that the sandbox shows."""
    samples: list[str]
    """Recipes to build once, so that the modules which inputs need are imported before any job."""
    original: OriginalNames | None
    """Given for a rewrite, and None for the original itself."""
    allowed_reads: list[str] | None
    """The only data files that a rewrite may read. None for the original, which may read any."""
    preparation: Preparation
    borrowed: list[str] = field(default_factory=list)
    """The project files to copy into the working folder, by the names that the code looks for there."""
    in_copy: bool = False
    """Whether to import and call it in a copy of the whole project, since it writes there."""
    copy_of: str | None = None
    """If `root` is such a copy, the real project's root."""
    side: Side | None = None
    """Given if the function is judged as a boundary of a larger change."""

    @property
    def path(self) -> str:
        """The absolute path of the function's file."""
        return os.path.join(self.root, self.file)

    def real_path_of(self, path: str) -> str:
        """Return the user's own file, given the absolute path of one under `root`."""
        return (self.copy_of or self.root) + path.removeprefix(self.root)
