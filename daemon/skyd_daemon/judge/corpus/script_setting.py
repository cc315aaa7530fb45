"""Gathers what a reproducer must do before it can call a function. This blocks."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.judge.project import Project
from skyd_daemon.judge.reproducer_api import ScriptSetting
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.wire import IGNORING_PYTEST_DEPRECATIONS
from skyd_protocol.secrets import among

_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_ADDED_OPTIONS = re.compile(r"^addopts.*(\n[ \t].*)*", re.MULTILINE)
_PLAIN_DECORATOR = re.compile(r"staticmethod|classmethod|property|\w+\.(setter|deleter)")
_ASYNC_FUNCTION = re.compile(r"(class .*\n)?(\s*@.*\n)*\s*async def ")


def project_setting(
    root: Path, search_path: Iterable[Path], variables: Mapping[str, str], setup: str | None
) -> ScriptSetting:
    """The part that does not depend on a function."""
    secret = tuple(among(variables))
    return ScriptSetting(
        root=str(root),
        import_folders=tuple(dict.fromkeys(os.path.relpath(folder, root) for folder in search_path)),
        variables={name: value for name, value in variables.items() if name not in secret},
        secret_variables=secret,
        setup=setup,
        pytest_flags=_flags_for_one_test(root),
    )


def script_setting(project: Project, original: FunctionVersion, imported: ImportReport, source: str) -> ScriptSetting:
    root, preparation, borrowed = project.root, original.preparation, sorted(original.file_access.borrowed)
    search_path = list(project.search_path)
    if preparation.django and preparation.django.manage_script:
        search_path.insert(0, (root / preparation.django.manage_script).parent)
    with_data = [folder for folder in Path(project.file).parents if borrowed and (root / folder / borrowed[0]).exists()]
    return replace(
        project_setting(root, search_path, original.variables, preparation.setup),
        file=project.file,
        module=imported.module,
        django_settings=imported.django_settings,
        conftest_folders=tuple(preparation.pytest.folders or ["."]) if preparation.pytest else (),
        data_folder=str(with_data[0]) if with_data else ".",
        data_files=tuple(borrowed),
        is_async=bool(_ASYNC_FUNCTION.match(source)),
        is_decorated=not all(map(_PLAIN_DECORATOR.fullmatch, imported.decorators)),
        clock_start=preparation.clock_start,
    )


def _flags_for_one_test(root: Path) -> tuple[str, ...]:
    """One test cannot reach a project's least coverage, and a script can watch no test in another process."""
    options, has_filters = "", False
    for name in _PYTEST_SETTINGS:
        with contextlib.suppress(OSError):
            text = (root / name).read_text("utf-8", "replace")
            options += " ".join(found[0] for found in _ADDED_OPTIONS.finditer(text))
            has_filters |= "filterwarnings" in text
    flags = {"--no-cov": "--cov" in options, "-n0": bool(re.search(r"\W-n\b|\W-n\d|--numprocesses", options))}
    flags[IGNORING_PYTEST_DEPRECATIONS] = has_filters or "-W" in options
    return tuple(flag for flag, is_needed in flags.items() if is_needed)
