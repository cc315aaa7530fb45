"""Writes the code with which an exported test prepares for its import, as the runner did when it was checked."""

import ast
from collections.abc import Collection, Mapping
from pathlib import Path

from skyd_daemon.judge.project import Project
from skyd_daemon.runner.bootstrap import PACKAGE
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.user_code import RUNNER_FOLDER

_START = """\
# What was done before the module was imported, when its behaviour was checked.

import os
import pathlib
import sys

PLACES = (pathlib.Path.cwd(), *pathlib.Path(__file__).resolve().parents, *map(pathlib.Path, sys.path))
ROOT = next((place.resolve() for place in PLACES if (place / {file!r}).is_file()), pathlib.Path.cwd())
sys.path[:0] = [str(ROOT / folder) for folder in {search_path!r}]
"""
_SECRETS = """\
for name in {names!r}:  # these may be secret, so their values are not written here
    if name not in os.environ:
        raise RuntimeError(f"Set the variable {{name}} as it was for the search that this test comes from.")
"""
_SETUP = """\
if {runner!r} not in sys.modules:  # skyd runs this code itself before any test
    exec({code!r}, {{"__name__": "__main__"}})
"""
_DJANGO = """
{definitions}


MANAGE_SCRIPT = {manage_script}
point_to_settings({variables!r}, MANAGE_SCRIPT)
if set_up_django(MANAGE_SCRIPT):
    sys.modules[{module!r}] = importlib.import_module(name_in_app(str(ROOT / {file!r}), {module!r}))
"""


def preamble(
    project: Project, preparation: Preparation, variables: Mapping[str, str], secret_names: Collection[str]
) -> str:
    """It is empty if there is nothing to do. Pytest's own configuration needs no code, since pytest runs the test."""
    public = {name: value for name, value in variables.items() if name not in secret_names}
    secret = [name for name in variables if name in secret_names]
    steps = []
    if public:
        steps.append(f"os.environ.update({public!r})\n")
    if "PYTHONPATH" in public:  # Python has read that one already
        steps.append('sys.path += os.environ["PYTHONPATH"].split(os.pathsep)\n')
    if secret:
        steps.append(_SECRETS.format(names=secret))
    if preparation.setup:
        steps.append(_SETUP.format(runner=PACKAGE, code=preparation.setup))
    if django := preparation.django:
        step = _DJANGO.format(
            definitions=_django_setup_source(),
            manage_script=f"str(ROOT / {django.manage_script!r})" if django.manage_script else None,
            variables=django.variables,
            module=project.module,
            file=project.file,
        )
        steps.append(step)
    if not steps:
        return ""
    search_path = [str(folder.relative_to(project.root)) for folder in project.search_path]
    return "".join([_START.format(file=project.file, search_path=search_path), *steps, "\n"])


def _django_setup_source() -> str:
    """The runner's own module, without its docstring."""
    source = Path(RUNNER_FOLDER, "function", "django_setup.py").read_text("utf-8")
    docstring = ast.parse(source).body[0]
    return "\n".join(source.split("\n")[docstring.end_lineno :]).strip()
