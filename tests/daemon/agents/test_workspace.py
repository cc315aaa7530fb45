"""What is taken from a coding agent's copy of the project."""

import pytest

from skyd_daemon.agents.coding.workspace import Workspace
from skyd_daemon.errors import Unusable
from skyd_daemon.source import definitions
from skyd_daemon.source.file_diff import diff_definitions
from skyd_daemon.source_api import DiffDefinitions

BEFORE = """\
from dataclasses import dataclass


@dataclass
class Point:
    x: int

    def norm(self):
        return abs(self.x)


def nearest(points):
    return sorted(points, key=Point.norm)[0]
"""


def test_neither_the_users_own_edit_nor_a_link_is_taken_for_the_agents(tmp_path):
    root, workspace = tmp_path / "project", Workspace(tmp_path)
    root.mkdir()
    for name in ("users.py", "agents.py", "linked.py", "private.txt"):
        (root / name).write_text(f"# {name}\n")
    workspace.copy_project(root, ["users.py", "agents.py", "linked.py"], {})
    (root / "users.py").write_text("NEW = 1\n")
    (workspace.work / "agents.py").write_text("NEW = 2\n")
    (workspace.work / "linked.py").unlink()
    (workspace.work / "linked.py").symlink_to(root / "private.txt")

    assert workspace.edits(root, {}) == {"agents.py": ("# agents.py\n", "NEW = 2\n")}
    (root / "agents.py").write_text("NEW = 3\n")
    with pytest.raises(Unusable, match=r"You have edited agents\.py"):
        workspace.edits(root, {})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@dataclass", "@dataclass(frozen=True)"),
        ("abs(self.x)\n", "abs(self.x)\n\n    def __hash__(self):\n        return self.x\n"),
        ("abs(self.x)", "max(self.x, -self.x)"),
        ("[0]\n", "[0]\n\n\ndef for_another_file():\n    return 1\n"),
    ],
)
def test_each_changed_or_added_definition_is_carried_over(old, new):
    after = BEFORE.replace(old, new)
    section = diff_definitions(DiffDefinitions("points.py", BEFORE, after, function="nearest"))
    assert definitions.with_definitions(BEFORE, section.new) == after


def test_a_function_and_its_new_helpers_need_no_section():
    after = "import heapq\n" + BEFORE.replace("sorted(", "first(") + "\n\ndef first(items, key):\n    return items\n"
    assert diff_definitions(DiffDefinitions("points.py", BEFORE, after, function="nearest", is_alone=True)) is None
