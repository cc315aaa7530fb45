"""The two trees of a change, each as what it has in place of the files on disk."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from skyd_daemon.candidate import Overlay
from skyd_daemon.judge.project import Project
from skyd_daemon.runner.messages.changes import Layouts, Side, Watched


@dataclass(frozen=True)
class Snapshot:
    sources: Overlay
    """The Python files that differ between the two trees, and that this one has."""
    side: Side = field(default_factory=Side)

    @property
    def has_other_data(self) -> bool:
        """Whether data files differ. Only a copy of the project can have them in place."""
        return any(not file.endswith(".py") for file in (*self.side.data, *self.side.absent))

    def without(self, data_files: set[str]) -> "Snapshot":
        """Return it with these files as they are on disk."""
        data = {file: content for file, content in self.side.data.items() if file not in data_files}
        absent = [file for file in self.side.absent if file not in data_files]
        return replace(self, side=replace(self.side, data=data, absent=absent))

    def watching(self, watched: list[Watched], tests: list[str], layouts: Layouts) -> "Snapshot":
        return replace(self, side=replace(self.side, watched=watched, tests=tests, layouts=layouts))


@dataclass(frozen=True)
class Scope:
    """What a function is judged within, when it is one boundary of a larger change."""

    root: Path
    base: Snapshot
    head: Snapshot
    code: str
    """That of the changes which it leads to, in the base. Inputs are drawn from its constants too."""
    is_real_only: bool
    """Whether the function is private, so that no input may be made up for it."""
    head_project: Project | None = None
    """Given if the function has moved to another file."""
