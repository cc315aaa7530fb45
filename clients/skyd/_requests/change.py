"""Builds the request to judge a project's working tree against a git ref."""

from collections.abc import Iterable
from pathlib import Path

from skyd._requests import function
from skyd._requests.settings import Settings
from skyd_protocol.errors import InvalidParams
from skyd_protocol.projects import project_root
from skyd_protocol.specs import ChangeSpec


def file_in_project(paths: list[Path]) -> Path:
    """Return a path in the root of the project around `paths`, or else around the current folder.

    Settings and the interpreter are looked for near it.
    """
    folders = [path if path.is_dir() else path.parent for path in paths] or [Path.cwd().resolve()]
    roots = {project_root(folder) for folder in folders}
    if len(roots) > 1:
        raise InvalidParams("These paths lie in different projects. Check each project by itself.")
    return roots.pop() / "pyproject.toml"


def spec(
    base: str, paths: list[Path], calls: Iterable[str], settings: Settings, tests_folder: Path | None
) -> ChangeSpec:
    """`paths` are absolute. Give `tests_folder` if the tests were named on the command line."""
    near = file_in_project(paths)
    return ChangeSpec(
        root=str(near.parent),
        base=base,
        paths=tuple(map(str, paths)),
        calls=tuple(calls),
        **function.shared_fields(settings, near, tests_folder),
    )
