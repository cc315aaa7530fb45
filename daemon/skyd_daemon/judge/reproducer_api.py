"""What the daemon asks of the worker to get a reproducer. `judge/reproducer.py` explains the steps."""

from enum import Enum, auto

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_daemon.judge.sites import Site
from skyd_daemon.judge.worker_api import InputSpace
from skyd_daemon.runner.messages.calls import Observation
from skyd_protocol.specs import Tests


class DifferingCalls(Struct, frozen=True, tag=True):
    """Calls to make in order, and what the two versions did on the last."""

    recipes: list[str]
    expected: Observation
    seen: Observation


class FailingTest(Struct, frozen=True, tag=True):
    tests: Tests
    test: str
    """Its pytest id. It is empty for a command that does not run pytest."""


class OnImport(Struct, frozen=True, tag=True):
    """One of these is what only the rewrite's import does."""

    reads: str = ""
    changes: str = ""
    act: str = ""


Finding = DifferingCalls | FailingTest | OnImport


class ScriptSetting(Struct, frozen=True):
    """What a script must know to run the function by hand. Paths are from the `root`, which it never names."""

    root: str
    file: str = ""
    module: str = ""
    import_folders: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    secret_variables: tuple[str, ...] = ()
    setup: str | None = None
    django_settings: str = ""
    conftest_folders: tuple[str, ...] = ()
    """Given if the module needs what pytest's configuration does."""
    pytest_flags: tuple[str, ...] = ()
    data_folder: str = "."
    """The one in which its relative paths lead somewhere."""
    data_files: tuple[str, ...] = ()
    is_async: bool = False
    is_decorated: bool = False
    clock_start: int = 0


class ScriptProcess(Enum):
    """Where a script is tried."""

    FORK = auto()
    """In a fork that has imported the module. That is far quicker, and will do if nothing hangs on the import."""
    NEW = auto()
    WITH_SERVERS = auto()


class ScriptDraft(Struct, frozen=True):
    """A script that lacks its assertion. It is whole if it has no `expressions`."""

    opening: str
    process: ScriptProcess
    expressions: list[str] = []
    """Each may show the difference once the opening has run. The most readable come first."""
    closing: str = ""
    """If there is one, the opening ends inside a function, which must append the value to the list `observed`."""


class DraftScripts(ServiceRequest[list[ScriptDraft]], frozen=True):
    """Draft scripts that may show a finding, the likeliest first. `code` is that of both versions."""

    finding: Finding
    setting: ScriptSetting
    space: InputSpace | None = None
    site: Site | None = None
    code: str = ""
