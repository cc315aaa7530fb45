"""Sets Django up as pytest-django or `manage.py` would.

An exported test holds a copy of this module, so it imports nothing else of the runner's.
"""

import contextlib
import importlib
import os
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"


class _CommandReached(BaseException):
    """Ends `manage.py` at the point where it hands over to Django."""


def point_to_settings(variables: Mapping[str, str], manage_script: str | None) -> None:
    """Say where the settings are, without loading them. A variable that is set already stays as it is."""
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    if manage_script and os.path.dirname(manage_script) not in sys.path:
        sys.path.insert(0, os.path.dirname(manage_script))


def set_up_django(manage_script: str | None) -> bool:
    """Load the settings and the apps, unless that has been done. Return False if there are no settings to load."""
    settings = importlib.import_module("django.conf").settings
    if manage_script and not settings.configured and not os.environ.get(_SETTINGS_VARIABLE):
        _run_up_to_command(manage_script)
    if not settings.configured:
        if not os.environ.get(_SETTINGS_VARIABLE):
            return False
        if os.environ.get("DJANGO_CONFIGURATION"):
            importlib.import_module("configurations.importer").install()
    if not importlib.import_module("django.apps").apps.ready:
        _discard_log_files(settings)
        importlib.import_module("django").setup()
    return True


def name_in_app(path: str, default: str) -> str:
    """Return a file's module name within the installed app that holds it.

    A folder of apps often has no `__init__.py`, so only Django knows whether an app is `shop` or `apps.shop`. Under the
    wrong name, the app's models would be defined twice.
    """
    names = {}
    for app in importlib.import_module("django.apps").apps.get_app_configs():
        folder = Path(app.path).resolve()
        if folder in Path(path).parents:
            parts = Path(path).relative_to(folder).with_suffix("").parts
            names[folder] = ".".join([app.name, *parts]).removesuffix(".__init__")
    if not names or not path.endswith(".py"):
        return default
    return names[max(names)]  # the innermost app


def _run_up_to_command(manage_script: str) -> None:
    """The script is run and not just read, since it may compute the name, load a `.env` or extend the import path."""

    def stop(_utility: object) -> None:
        raise _CommandReached

    utility = importlib.import_module("django.core.management").ManagementUtility
    real_execute, real_arguments = utility.execute, sys.argv
    utility.execute, sys.argv = stop, [manage_script, "shell"]
    try:
        with contextlib.suppress(_CommandReached):
            runpy.run_path(manage_script, run_name="__main__")
    finally:
        utility.execute, sys.argv = real_execute, real_arguments


def _discard_log_files(settings: Any) -> None:
    """Django opens its log files as it starts. They are the developer's, and a sandbox would refuse them."""
    for handler in (settings.LOGGING or {}).get("handlers", {}).values():
        if "filename" in handler:
            handler["filename"] = os.devnull
