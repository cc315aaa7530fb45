"""Describes and classifies the exceptions that the user's code raises."""

import traceback

from .messages.base import FailureKind, JobFailure
from .user_code import in_project

_LONGEST_MESSAGE = 300
# These are matched by name, since each database driver has an `OperationalError` of its own.
_POSSIBLY_FROM_SANDBOX = ("PermissionError", "FileNotFoundError", "OSError", "URLError", "OperationalError")


class LoadError(Exception):
    """The user's code cannot be loaded. The arguments are the fields of the `JobFailure` that says why."""

    def __init__(self, detail: str, kind: FailureKind = FailureKind.ERROR, name: str = "") -> None:
        super().__init__(detail)
        self.failure = JobFailure(kind, detail, name)


def import_error(error: BaseException, root: str) -> LoadError:
    """Return the `LoadError` for an exception from importing a project's module, classified by its likely cause."""
    detail = explain(error, root)
    if module := _missing_module(error):
        return LoadError(detail, FailureKind.MISSING_MODULE, module)
    if type(error).__name__ in _POSSIBLY_FROM_SANDBOX:
        return LoadError(detail, FailureKind.SANDBOX_REFUSAL)
    if type(error) is KeyError and "environ" in _last_project_line(error, root):
        return LoadError(detail, FailureKind.MISSING_VARIABLE)
    return LoadError(detail)


def _missing_module(error: BaseException) -> str | None:
    """Return the module that Python could not find. If a library wrote the message, its advice is better than ours."""
    if type(error) is ModuleNotFoundError and str(error).startswith(f"No module named {error.name!r}"):
        return error.name
    return None


def explain(error: BaseException, root: str) -> str:
    """Describe an exception in one line, with the last line of the project's own code that it passed through."""
    summary = summary_of(error)
    if line := _last_project_line(error, root):
        return f"{summary} (at `{line}`)"
    return summary


def _last_project_line(error: BaseException, root: str) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if in_project(frame.filename, root):
            return frame.line or ""
    return ""


def summary_of(error: BaseException) -> str:
    """Return an exception's type, with its message if it has one."""
    return f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")


def message_of(error: BaseException) -> str:
    """Return the start of an exception's message, on one line."""
    try:
        return " ".join(str(error)[:_LONGEST_MESSAGE].split())
    except Exception:  # noqa: BLE001 - `__str__` is the user's code
        return ""
