"""Finds a project's pytest configuration and its `manage.py`, without running any of it. All of this blocks."""

import configparser
import itertools
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skyd_daemon.judge.project import Project
from skyd_daemon.runner.messages.preparation import DjangoSetup, PytestSetup

_CONFIG_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
"""In the order in which pytest tries them."""
_DJANGO_OPTIONS = {"DJANGO_SETTINGS_MODULE": "--ds", "DJANGO_CONFIGURATION": "--dc"}
_RUNS_DJANGO_COMMAND = re.compile(rb"\b(execute_from_command_line|ManagementUtility)\b")
_MANAGE_SCRIPTS_BELOW_ROOT = ("*/manage.py", "*/*/manage.py")


@dataclass(frozen=True)
class Frameworks:
    django: DjangoSetup
    """It is empty if nothing in the project names Django's settings."""
    pytest: PytestSetup | None
    """None if the project does not configure pytest."""


def find_frameworks(project: Project, named_tests: Sequence[Path]) -> Frameworks:
    """`named_tests` are the files and folders that the user gave as tests, whose configuration comes first."""
    root = project.root
    own_folder = (root / project.file).parent
    tests = [path for path in map(Path.resolve, named_tests) if path.is_relative_to(root) and os.path.exists(path)]
    folders = [*(path if path.is_dir() else path.parent for path in tests), own_folder]
    manage_script = _find_manage_script(own_folder, root)

    other_places = [manage_script.parent] if manage_script else []
    config_file, options = _find_config([*folders, *other_places, root / "tests"], root)
    if config_file:
        for pattern in _as_words(options.get("testpaths")):
            folders += _folders_matching(config_file.parent, pattern, root)
        folders.append(config_file.parent)
    folders = list(dict.fromkeys([*folders, root]))

    pytest = None
    if config_file or any(_has_conftest(folder, root) for folder in folders):
        pytest = PytestSetup(_from_root(config_file, root), [str(folder.relative_to(root)) for folder in folders])
    return Frameworks(DjangoSetup(_django_variables(options), _from_root(manage_script, root)), pytest)


def _from_root(path: Path | None, root: Path) -> str | None:
    return str(path.relative_to(root)) if path else None


def _up_to_root(folder: Path, root: Path) -> Iterator[Path]:
    return (ancestor for ancestor in (folder, *folder.parents) if ancestor.is_relative_to(root))


def _find_manage_script(own_folder: Path, root: Path) -> Path | None:
    """The nearest one above the module, or else the one that is least deep in the project."""
    above = (folder / "manage.py" for folder in _up_to_root(own_folder, root))
    below = (path for pattern in _MANAGE_SCRIPTS_BELOW_ROOT for path in sorted(root.glob(pattern)))
    visible = (path for path in below if not any(part.startswith(".") for part in path.relative_to(root).parts))
    return next(filter(_is_djangos, itertools.chain(above, visible)), None)


def _is_djangos(manage_script: Path) -> bool:
    """Other projects have a `manage.py` too, which must not be run."""
    try:
        return bool(_RUNS_DJANGO_COMMAND.search(manage_script.read_bytes()))
    except OSError:
        return False


def _find_config(folders: Iterable[Path], root: Path) -> tuple[Path | None, dict[str, Any]]:
    for start in folders:
        for folder, name in itertools.product(_up_to_root(start, root), _CONFIG_FILES):
            options = _pytest_options(folder / name)
            if options is not None:
                return folder / name, options
    return None, {}


def _pytest_options(path: Path) -> dict[str, Any] | None:
    """None if the file does not configure pytest. One that is named for pytest does so even if it is empty."""
    try:
        text = path.read_text("utf-8")
        options = _toml_options(path.name, text) if path.suffix == ".toml" else _ini_options(path.name, text)
    except (OSError, ValueError, configparser.Error):
        return None
    if isinstance(options, dict):
        return options
    return {} if "pytest" in path.name else None


def _toml_options(name: str, text: str) -> object:
    table: object = tomllib.loads(text)
    for key in ("tool", "pytest") if name == "pyproject.toml" else ("pytest",):
        table = table.get(key) if isinstance(table, dict) else None
    return table.get("ini_options", table) if isinstance(table, dict) else None


def _ini_options(name: str, text: str) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.optionxform = str  # type: ignore[assignment, method-assign]  # pytest's names are case-sensitive
    parser.read_string(text)
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    return dict(parser[section]) if parser.has_section(section) else None


def _django_variables(options: dict[str, Any]) -> dict[str, str]:
    """An option in `addopts` wins over the setting of the same meaning."""
    variables = {name: options[name].strip() for name in _DJANGO_OPTIONS if isinstance(options.get(name), str)}
    words = _as_words(options.get("addopts"))
    for name, flag in _DJANGO_OPTIONS.items():
        for word, next_word in itertools.zip_longest(words, words[1:], fillvalue=""):
            if word == flag:
                variables[name] = next_word
            elif word.startswith(f"{flag}="):
                variables[name] = word.removeprefix(f"{flag}=")
    return {name: value for name, value in variables.items() if value}


def _as_words(value: object) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    try:
        return shlex.split(value) if isinstance(value, str) else []
    except ValueError:
        return []


def _folders_matching(base: Path, pattern: str, root: Path) -> list[Path]:
    is_pattern = "*" in pattern and not os.path.isabs(pattern)
    paths = sorted(base.glob(pattern.replace("**", "*"))) if is_pattern else [base / pattern]
    return [path for path in map(Path.resolve, paths) if os.path.isdir(path) and path.is_relative_to(root)]


def _has_conftest(folder: Path, root: Path) -> bool:
    """Pytest starts with those in and above a folder, and in its subfolders whose names start with "test"."""
    places = [*_up_to_root(folder, root), *folder.glob("test*")]
    return any(os.path.isfile(place / "conftest.py") for place in places)
