"""Decides what a function's runners are shown, and which variables they get."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.function.target import named_test_files
from skyd_daemon.problems.kind import OpenOptions
from skyd_protocol.context import check_address, is_start_up_variable, is_variable_name
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import ChangeSpec, FunctionSpec, WorkloadSpec


async def make_sandbox(spec: FunctionSpec | ChangeSpec | WorkloadSpec, root: Path, options: OpenOptions) -> Sandbox:
    """It shows the project, and any tests or import folders that the user named outside it."""
    for address in spec.allow_connect:
        check_address(address)
    variables = _passed_variables(spec.passed, options.variables)
    import_folders = [Path(folder) for folder in variables.get("PYTHONPATH", "").split(os.pathsep)]
    shown = [root, *named_test_files(spec), *filter(Path.is_absolute, import_folders)]
    python = await interpreter.probe(spec.python)
    sandbox = await options.machine.sandboxes.make(spec.sandbox, python, shown, variables)
    held_back = frozenset(name for name in variables if not _is_needed_at_start(name))
    return replace(sandbox, held_back=held_back, has_offline_jobs=True)


def _is_needed_at_start(name: str) -> bool:
    """A project may set any other variable, and a hook that Python runs as it starts may act on any, unconfined."""
    is_locale = name == "LANG" or name.startswith("LC_")  # it decides Python's encodings
    return is_locale or is_start_up_variable(name)


def _passed_variables(names: Sequence[str], available: Mapping[str, str]) -> dict[str, str]:
    for name in names:
        if not is_variable_name(name):
            raise InvalidParams("`passed` takes the names of variables. Their values go in the request's `variables`.")
        if name not in available:
            raise Refused(
                f"The code is to get the variable {name}, and the daemon does not have its value. "
                "A value that may be secret is never stored.",
                advice("Give it with ", Setting("env", f"{name}=VALUE"), ".", refers_to_cause=True),
                headline="a variable has to be given again",
            )
        if "\0" in available[name]:
            raise InvalidParams(f"The value of {name} holds a null character, which no variable can.")
    return {name: available[name] for name in names}
