"""Has pytest configure this process as it does before a test run, for a module that cannot be imported otherwise.

That runs the project's `conftest.py` files with their `pytest_configure`, and plugins such as pytest-env.
"""

import importlib
import os
import sys

from ..errors import LoadError
from ..messages.preparation import PytestSetup

# `--markers` configures everything and runs no test. The project's `addopts` could start coverage, or a debugger.
_OPTIONS = ("--markers", "--override-ini=addopts=", "--capture=no", "--assert=plain")
_PLUGINS_THAT_WRITE_FILES = ("cacheprovider", "logging")


def configure_pytest(setup: PytestSetup, root: str) -> None:
    """Raises `LoadError` if pytest gives up, or else whatever the project's code raises."""
    pytest = importlib.import_module("pytest")
    import_path: list[str] = []
    variables: dict[str, str] = {}

    class Snapshot:
        """Keeps what pytest and its plugins take back as they end."""

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_unconfigure(self) -> None:
            import_path.extend(sys.path)
            variables.update(os.environ)

    # Left to itself, pytest would search the folders above the project, which the sandbox hides.
    config_file = os.path.join(root, setup.config_file) if setup.config_file else os.devnull
    rootdir = os.path.dirname(config_file) if setup.config_file else root
    arguments = [*_OPTIONS, "-c", config_file, f"--rootdir={rootdir}", f"--confcutdir={root}"]
    for plugin in _PLUGINS_THAT_WRITE_FILES:
        arguments += ["-p", f"no:{plugin}"]
    arguments += [os.path.join(root, folder) for folder in setup.folders]

    status = pytest.main(arguments, plugins=[Snapshot()])
    if status or not import_path:
        raise LoadError(f"pytest cannot configure itself, and ends with status {int(status)}")
    sys.path[:] = import_path
    os.environ.update(variables)
