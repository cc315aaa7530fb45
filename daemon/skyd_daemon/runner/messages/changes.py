"""The requests about a change from one tree to another. `runner.change` explains them.

Files are named by their paths from the project's root.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum

from .base import Job, Load


@dataclass(frozen=True)
class Watched:
    """In one tree, a function that is changed, or that uses a changed value."""

    key: str
    """Names the function in both trees."""
    file: str
    line: int
    """Its first line, counting any decorators."""
    spans: list[list[int]]
    """The first and the last line of each part of it that matters: all of it, or some functions nested in it."""
    wanted: list[list[int]] = field(default_factory=list)
    """Likewise for each changed statement. Tests are looked for until all of those have run."""
    is_changed: bool = False

    def unrun(self, lines: Collection[int]) -> list[list[int]]:
        return [[first, last] for first, last in self.wanted if not any(first <= line <= last for line in lines)]


@dataclass(frozen=True)
class Layouts:
    """How the objects of the two trees may differ inside."""

    classes: list[str] = field(default_factory=list)
    """The last names of those whose attributes changed code sets. Each tree must construct its own instances."""
    attributes: list[str] = field(default_factory=list)
    """Public attributes that only one tree stores. The other may have a property, so they count as private."""
    related_files: list[str] = field(default_factory=list)
    """Those that have a subclass of a changed class, or that change a global which changed code reads."""


@dataclass(frozen=True)
class Side:
    """What a runner must know of one of the two trees, besides the text of its changed Python files."""

    absent: list[str] = field(default_factory=list)
    """The files that only the other tree has."""
    data: dict[str, str] = field(default_factory=dict)
    """The content of each changed file that is not Python, in base64."""
    watched: list[Watched] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    """The pytest ids of the only tests to take calls from. With none, all are used."""
    layouts: Layouts = field(default_factory=Layouts)


@dataclass(frozen=True)
class Function:
    """A function or a method that both trees have."""

    key: str
    file: str
    name: str
    line: int
    """Its first line in the base."""
    head_file: str
    """This is another file if the function has moved, and is imported from there."""
    is_public: bool


class ChangeKind(str, Enum):
    FUNCTION = "function"
    """A function that is changed, added or removed."""
    VALUE = "value"
    """A constant, an import, a class's layout, or a function that runs only on import."""
    STATEMENTS = "statements"
    """Code that a module runs, and that defines no name."""
    DATA = "data"


@dataclass(frozen=True)
class Breakage:
    """A public name that is gone, or that no longer takes some call."""

    reason: str
    check: str
    """A statement that fails only on the head, once the name's outermost part has been imported."""


@dataclass(frozen=True)
class Use:
    """A function that names a changed value."""

    key: str
    name: str
    """The name under which it does."""


@dataclass(frozen=True)
class Change:
    """One definition, or one data file, that differs between the trees."""

    file: str
    name: str
    line: int
    """In the head, if it is there."""
    kind: ChangeKind
    key: str = ""
    """That of the function, if its changed lines are to run."""
    uses: list[Use] = field(default_factory=list)
    """For a value: one of these must run."""
    itself: Function | None = None
    """Given if it is a public function, which is compared directly."""
    callers: list[Function] = field(default_factory=list)
    """The nearest public functions that surely lead to it."""
    indirect_callers: list[Function] = field(default_factory=list)
    """Those that may lead to it by way of a value, such as a table of functions, or of a nested function."""
    likely_callers: list[Function] = field(default_factory=list)
    """Those that only a name suggests, such as that of a method."""
    breakage: Breakage | None = None
    is_class: bool = False
    is_only_if_read: bool = False
    """Whether it is a file that nothing names, such as a document, and so is no change unless a test reads it."""

    @property
    def keys(self) -> set[str]:
        """Those of the functions to watch for it."""
        return {use.key for use in self.uses} | ({self.key} if self.key else set())


@dataclass(frozen=True)
class ChangeStudy:
    """What reading the two trees shows."""

    changes: list[Change] = field(default_factory=list)
    base: list[Watched] = field(default_factory=list)
    head: list[Watched] = field(default_factory=list)
    altered_files: list[str] = field(default_factory=list)
    """The head's Python files that differ by more than their layout and their comments."""
    affected_names: list[str] = field(default_factory=list)
    """The last names of all the values that the changes may make different."""
    test_files: list[str] = field(default_factory=list)
    """The likeliest to reach the changes come first."""
    hints: list[str] = field(default_factory=list)
    """Names that a test which reaches them is likely to mention."""
    layouts: Layouts = field(default_factory=Layouts)
    named: Function | None = None
    syntax_error: str | None = None
    """One that a changed file has in the head."""


@dataclass(frozen=True)
class StudyChange(Load[ChangeStudy]):
    """Find the changed definitions and their callers. None of the project's code runs."""

    root: str
    files: list[str]
    """The project's Python files on disk."""
    base: dict[str, str]
    """The text of each changed Python file that the base has."""
    head: dict[str, str]
    data_files: list[str]
    named: str = ""
    """The key of a function that the user has named. It is compared directly, as if it were public."""


@dataclass(frozen=True)
class Sighting:
    """A test has run a watched function, or read a changed data file."""

    test: str
    """It is empty for a command that is not pytest, and while modules are imported."""
    key: str
    """The function's key, or the file's name."""
    lines: list[int]
    stacks: list[list[str]]
    """Some of the ways there. Each has the project's frames as `file:first line`, the innermost first."""
    seconds: float = 0
    """How long the test took."""
    instructions: list[int] = field(default_factory=list)
    """Numbers for those that it ran of a changed function. They tell apart the branches within a line."""


@dataclass(frozen=True)
class Way:
    """The functions on one stack at which the two trees can be compared."""

    boundary: Function
    entry: Function
    """The outermost public one, which the test itself has most likely called."""


@dataclass(frozen=True)
class FindWays(Job[Way | None]):
    """For each stack, yield its way, or None if the trees can be compared nowhere on it."""

    stacks: list[list[str]]
    is_head: bool


@dataclass(frozen=True)
class Tracing:
    """Asks a run of the tests for its sightings."""

    hints: list[str]
    """Tests that mention these run first."""
    seconds: float | None
    """No test starts after this long. With a limit, a sample of each test's parameters is run before the rest."""


@dataclass(frozen=True)
class Helper:
    """A definition that a rewrite of the loaded function may change."""

    file: str
    name: str
    text: str


@dataclass(frozen=True)
class FindHelpers(Job[Helper]):
    files: list[str]
    """Those of the project that the function's import has loaded."""
    also: list[str]
    """The keys of further definitions, which the user has named."""


@dataclass(frozen=True)
class Excerpt:
    """One whole definition. That of a class has its heading and its fields, and each member is one of its own."""

    file: str
    name: str
    line: int
    text: str
    is_used: bool
    """Whether the function needs it, directly or not."""
    is_caller: bool


@dataclass(frozen=True)
class Surroundings:
    excerpts: list[Excerpt]
    """The most useful come first."""
    python: str
    libraries: list[str]
    """The name and the version of each. Those that the function's import has loaded come first."""


@dataclass(frozen=True)
class FindSurroundings(Job[Surroundings]):
    """Find what the author of a rewrite of the loaded function should know."""

    imported: list[str]
    """The project's files that the function's import has loaded."""
    others: list[str]
    """Its other files, in which callers are looked for."""
    classes: list[str]
    """The last names of the classes of its arguments."""
    helpers: list[str]
    """The keys of the definitions that a rewrite may change."""
