"""Imports the function's module as it is imported by hand."""

import importlib
import sys
from types import ModuleType

from ..errors import import_error
from ..messages.loading import LoadFunction
from ..user_code import package_of
from . import overlay


def import_module(request: LoadFunction) -> ModuleType:
    """Raises `LoadError` if the module cannot be imported."""
    sys.path[:0] = request.search_path
    # A module of the same name may be loaded already, such as one of the standard library's.
    for name in list(sys.modules):
        if package_of(name) == package_of(request.module):
            del sys.modules[name]
    overlay.install(request)
    sys.argv = [request.path]
    try:
        return importlib.import_module(request.module)
    except BaseException as error:
        raise import_error(error, request.root) from error
