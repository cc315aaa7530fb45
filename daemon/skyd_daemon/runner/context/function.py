"""Describes the function as `function/load.py` does, where a test has imported it already."""

import builtins
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from ..effects.reach import Project
from ..effects.state import State
from ..errors import LoadError
from ..function import branches
from ..function.load import LoadedFunction, import_ahead, reach_with_lazy_modules
from ..function.source_file import SourceFile
from ..function.work_folder import WorkFolder
from ..messages.tests import RunTests
from ..user_code import imported_by, package_of
from ..wire import attributes
from .entry import Entry


def load_within_test(
    tests: RunTests, entry: Entry, function: Callable[..., Any], signature: inspect.Signature, folder: WorkFolder
) -> LoadedFunction:
    """Jobs will call `function`. The same code gets probes as after a plain import, so features mean the same."""
    request = tests.function
    path = entry.real_code.co_filename
    *classes, name = attributes(request.name)
    try:
        module = sys.modules[entry.body.__globals__["__name__"]]
        owner = functools.reduce(getattr, classes, module)
    except (KeyError, AttributeError):
        raise LoadError("it is called before its module has been imported") from None

    file = SourceFile(request.overlay[request.file], path)
    probed = branches.ProbedCode(request, file, tests.probed)
    setattr(builtins, branches.PROBE, None)

    project = Project(request.root)
    reach = reach_with_lazy_modules(project, [entry.function, owner])
    import_ahead(imported_by(probed.node), samples=[])
    packages = {package_of(imported) for imported in file.imported_modules()}
    return LoadedFunction(
        request=request,
        path=path,
        module=module,
        owner=owner,
        name=name,
        function=function,
        signature=signature,
        node=probed.node,
        probed=probed.with_functions(),
        features=probed.features,
        libraries=[sys.modules[package] for package in (*sorted(packages), "builtins") if package in sys.modules],
        folder=folder,
        state=State(project, [module, owner], reach, request.original),
    )
