"""Describes and classifies the exceptions that the user's code raises."""

import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import NoReturn

from .messages.base import FailureKind, JobFailure
from .user_code import in_project
from .wire import OWN_DATABASE

DENIAL_EVENT = "skyd.deny"
"""The audit event that `deny` raises, so that a denial is noticed even if the user's code catches the error."""

_LONGEST_MESSAGE = 300
# These are matched by name, since each database driver has an `OperationalError` of its own.
_POSSIBLY_FROM_SANDBOX = ("PermissionError", "FileNotFoundError", "OSError", "URLError", "OperationalError")
_DENIAL_ATTRIBUTE = "skyd_denial"
_MOST_CHAINED_ERRORS = 10  # a chain of causes may be a cycle
# How django-environ and python-decouple say that a variable is not set.
_MISSING_VARIABLE = re.compile(r"Set the (\w+) environment variable|^(\w+) not found\. Declare it as envvar")


class LoadError(Exception):
    """The user's code cannot be loaded. The arguments are the fields of the `JobFailure` that says why."""

    def __init__(self, detail: str, kind: FailureKind = FailureKind.ERROR, name: str = "") -> None:
        super().__init__(detail)
        self.failure = JobFailure(kind, detail, name)


def deny(error_class: type[Exception], attempt: str) -> NoReturn:
    """Refuse the user's code something, which leaves its call with no answer. `attempt` follows "it tries to"."""
    sys.audit(DENIAL_EVENT, attempt)
    error = error_class(f"it tries to {attempt}")
    setattr(error, _DENIAL_ATTRIBUTE, attempt)
    raise error


def denied_attempt(error: BaseException | None) -> str | None:
    """Return what was refused, if `deny` raised this error or an earlier one in its chain."""
    for link in _chain(error):
        if attempt := vars(link).get(_DENIAL_ATTRIBUTE):
            return str(attempt)
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MOST_CHAINED_ERRORS):
        if error is None:
            break
        yield error
        error = error.__cause__ or error.__context__


def import_error(error: BaseException, root: str, emptied_databases: Sequence[str] = ()) -> LoadError:
    """Return the `LoadError` for an exception from importing a project's module, classified by its likely cause.

    `emptied_databases` are the SQLite files in whose place the import was given an empty database.
    """
    detail = explain(error, root)
    if module := _missing_module(error):
        return LoadError(detail, FailureKind.MISSING_MODULE, module)
    if (attempt := denied_attempt(error)) and attempt.startswith(OWN_DATABASE):
        return LoadError(detail, FailureKind.OWN_DATABASE, attempt)
    if emptied_databases and any(type(link).__module__ == "sqlite3" for link in _chain(error)):
        return LoadError(
            f"{detail}, with an empty database in place of {emptied_databases[0]}", FailureKind.OWN_DATABASE
        )
    if any(map(_needs_django_setup, _chain(error))):
        return LoadError(detail, FailureKind.DJANGO_NOT_SET_UP)
    if type(error).__name__ in _POSSIBLY_FROM_SANDBOX:
        return LoadError(detail, FailureKind.SANDBOX_REFUSAL)
    if variable := _missing_variable(error):
        return LoadError(detail, FailureKind.MISSING_VARIABLE, variable)
    return LoadError(detail)


def _needs_django_setup(error: BaseException) -> bool:
    if type(error).__module__ != "django.core.exceptions":
        return False
    return type(error).__name__ == "AppRegistryNotReady" or "settings are not configured" in message_of(error)


def _missing_variable(error: BaseException) -> str | None:
    """Return the environment variable that the code asked for in vain."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if type(error) is KeyError and frames and frames[-1].f_globals.get("__name__") == "os":
        return str(error.args[0])
    match = _MISSING_VARIABLE.search(message_of(error))
    return (match[1] or match[2]) if match else None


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
