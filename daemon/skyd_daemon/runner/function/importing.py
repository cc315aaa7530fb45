"""Imports the function's module as it is imported by hand, after whatever its `Preparation` asks for."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any, NoReturn

from ..effects.after_import import after_import
from ..errors import LoadError, deny, explain, import_error
from ..messages.base import FailureKind
from ..messages.loading import LoadFunction
from ..messages.preparation import Preparation
from ..user_code import package_of
from . import django_setup, overlay
from .own_databases import OwnDatabases
from .pytest_setup import configure_pytest


def import_module(request: LoadFunction) -> ModuleType:
    """Raises `LoadError` if the module cannot be imported."""
    sys.path[:0] = request.search_path
    # A module of the same name may be loaded already, such as one of the standard library's.
    for name in list(sys.modules):
        if package_of(name) == package_of(request.module):
            del sys.modules[name]
    # Both come first, since any step of the preparation may import the module, or open a database.
    overlay.install(request)
    databases = OwnDatabases(request.root, request.preparation)
    databases.install()
    sys.argv = [request.path]
    with databases.importing():
        run_setup(request.preparation, request.root)
        try:
            return importlib.import_module(_prepare(request))
        except LoadError:
            raise
        except BaseException as error:
            raise import_error(error, request.root, databases.replaced) from error


def run_setup(preparation: Preparation, root: str) -> None:
    """Run the user's setup code, if there is any. Raises `LoadError` if that fails."""
    if not preparation.setup:
        return
    try:
        exec(compile(preparation.setup, "<setup>", "exec", dont_inherit=True), {"__name__": "__main__"})
    except BaseException as error:
        raise LoadError(f"the setup code raises {explain(error, root)}", FailureKind.SETUP) from error


def _prepare(request: LoadFunction) -> str:
    """Configure pytest and Django, as far as the module needs them. Return the name under which to import it."""
    preparation, django = request.preparation, request.preparation.django
    manage_script = os.path.join(request.root, django.manage_script) if django and django.manage_script else None
    if django:
        django_setup.point_to_settings(django.variables, manage_script)
    if preparation.pytest:
        configure_pytest(preparation.pytest, request.root)
    if preparation.django_failure:
        _deny_settings(preparation.django_failure)
    if not django:
        return request.module
    if not django_setup.set_up_django(manage_script):
        raise LoadError("it needs Django's settings, and nothing names them", FailureKind.NO_DJANGO_SETTINGS)
    return django_setup.name_in_app(request.path, request.module)


def _deny_settings(reason: str) -> None:
    """The project has settings, so what a call does without them is not its behaviour."""

    def refuse(*_arguments: object) -> NoReturn:
        error_class = sys.modules["django.core.exceptions"].ImproperlyConfigured
        deny(error_class, f"use Django, which cannot be set up: {reason}")

    def patch(conf: Any) -> None:
        conf.LazySettings._setup = refuse

    after_import("django.conf", patch)
