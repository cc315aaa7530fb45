"""Imports the original for the first time, with the least preparation that it needs, or says what to do."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skyd_daemon.judge.corpus.frameworks import Frameworks, find_frameworks
from skyd_daemon.judge.corpus.git_status import git_status
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.base import FailureKind, Reply
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.messages.preparation import DjangoSetup, Preparation
from skyd_daemon.runner.user_code import package_of
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Advice, Setting, advice
from skyd_protocol.specs import FunctionSpec, Isolation

_DJANGO_FAILURES = (FailureKind.DJANGO_NOT_SET_UP, FailureKind.NO_DJANGO_SETTINGS)
_FINAL_FAILURES = (FailureKind.SETUP, FailureKind.TIMEOUT)
_DJANGO_MODULES_THAT_NEED_SETTINGS = ("django.contrib.", "django.db.backends.")


async def first_import(
    original: FunctionVersion, spec: FunctionSpec, project: Project, line: int | None, assumptions: Sequence[str] = ()
) -> ImportReport:
    """Work out the original's `preparation`, and import it. Raises `BadProblem` if it cannot be imported.

    A plain import comes first, so that a module which needs nothing more pays for nothing more.
    """

    async def attempt(preparation: Preparation) -> Reply[ImportReport]:
        original.preparation = preparation
        return await original.load({project.file: spec.text}, line)

    git = await asyncio.to_thread(git_status, project.root)
    plain = Preparation(
        spec.setup,
        git.ignored,
        git.databases,
        is_project_read_only=spec.sandbox is not Isolation.OFF,
        assumptions=list(assumptions),
    )
    first = await attempt(plain)
    uses_django = _uses_django(first)
    is_final = first.failure.kind in _FINAL_FAILURES if first.failure else not uses_django
    if is_final:
        return _report(spec, first, plain)

    named_tests = [Path(test_id.partition("::")[0]) for tests in spec.tests for test_id in tests.paths]
    frameworks = await asyncio.to_thread(find_frameworks, project, named_tests)
    failures = []
    for preparation in _fuller_preparations(plain, frameworks, uses_django):
        reply = await attempt(preparation)
        if not reply.failure:
            return _report(spec, reply, preparation)
        failures.append(reply)

    if first.failure:
        # That Django is not set up says less than why it could not be.
        raise _import_error(spec, failures[0] if uses_django else first)
    if not _uses_django(failures[0]):  # so there are settings, and they do not load
        denying = replace(plain, django_failure=failures[0].explain_failure())
        reply = await attempt(denying)
        if not reply.failure:
            return _report(spec, reply, denying)
    return _report(spec, await attempt(plain), plain)


async def import_original(
    original: FunctionVersion, spec: FunctionSpec, project: Project, line: int | None, samples: Sequence[str] = ()
) -> ImportReport:
    """Import it with the preparation that it has. Raises `BadProblem` if that fails."""
    reply = await original.load({project.file: spec.text}, line, samples=samples)
    return _report(spec, reply, original.preparation)


def _uses_django(reply: Reply[ImportReport]) -> bool:
    """Whether an import loaded Django, or failed for want of its settings. Calls may need what the import did not."""
    if reply.failure:
        return reply.failure.kind in _DJANGO_FAILURES
    return "django.conf" in reply.items[0].libraries


def _fuller_preparations(plain: Preparation, frameworks: Frameworks, uses_django: bool) -> list[Preparation]:
    """Those that are worth trying, the cheapest first."""
    preparations = []
    if uses_django or frameworks.django != DjangoSetup():
        preparations.append(replace(plain, django=frameworks.django))
        if frameworks.pytest:
            preparations.append(replace(plain, django=frameworks.django, pytest=frameworks.pytest))
    if frameworks.pytest and not uses_django:
        preparations.append(replace(plain, pytest=frameworks.pytest))
    return preparations


def _report(spec: FunctionSpec, reply: Reply[ImportReport], preparation: Preparation) -> ImportReport:
    if reply.failure:
        raise _import_error(spec, reply)
    report = reply.items[0]
    return replace(report, libraries=[name for name in report.libraries if _may_load_ahead(name, preparation)])


def _may_load_ahead(library: str, preparation: Preparation) -> bool:
    """A rewrite's runner imports the original's libraries first. That is too early for one that needs preparing."""
    if package_of(library) in sys.stdlib_module_names:
        return True
    if preparation.setup or preparation.pytest:
        return False
    if preparation.django:
        return package_of(library) == "django" and not library.startswith(_DJANGO_MODULES_THAT_NEED_SETTINGS)
    return True


def _import_error(spec: FunctionSpec, reply: Reply[ImportReport]) -> BadProblem:
    failure = reply.failure
    assert failure
    file = Path(spec.path).name
    if failure.kind is FailureKind.MISSING_MODULE:
        install = advice(
            "Install it there, or name the project's Python with ",
            Setting("python"),
            ". If it is your own code, give its folder as PYTHONPATH with ",
            Setting("env"),
            ".",
            refers_to_cause=True,
        )
        return BadProblem(f"{file} imports {failure.name!r}, which {spec.python} lacks.", install)
    cause = f"{file} cannot be imported: {reply.explain_failure().rstrip('.')}."
    return BadProblem(cause, Advice(_what_to_do(spec, failure.kind, failure.name), refers_to_cause=True))


def _what_to_do(spec: FunctionSpec, kind: FailureKind, name: str) -> tuple[str | Setting, ...]:
    if kind is FailureKind.SETUP:
        return "Correct ", Setting("setup"), ", which runs before Django is set up and before the import."
    if kind is FailureKind.MISSING_VARIABLE:
        return "It gets only the variables that you name: pass this one with ", Setting("env", name or "NAME"), "."
    if kind is FailureKind.NO_DJANGO_SETTINGS:
        return "Name them with ", Setting("env", "DJANGO_SETTINGS_MODULE=MODULE"), "."
    if kind is FailureKind.OWN_DATABASE and "Django" in name:
        return ("Only a test gets a database from Django. Move the query from the import into a function.",)
    if kind is FailureKind.OWN_DATABASE:
        return (
            "Outside a test, your own database is never opened. Point the module at one in memory with ",
            Setting("env"),
            " or ",
            Setting("setup"),
            ". If it reads a SQLite file that is the project's data, add that file to git.",
        )
    if kind is FailureKind.SANDBOX_REFUSAL and spec.sandbox is Isolation.STRICT:
        return (
            "It runs in a sandbox, where it has no network, reads only its project and writes only in its working "
            "folder. Set ",
            Setting("sandbox"),
            " to standard to let it read elsewhere and use the network, or to off to let it write too.",
        )
    if kind is FailureKind.SANDBOX_REFUSAL and spec.sandbox is Isolation.STANDARD:
        return "It runs in a sandbox, where it writes only in its working folder. Set ", Setting("sandbox"), " to off."
    return (
        "Fix that first. If it needs a variable or some code to run before it, give ",
        Setting("env"),
        " or ",
        Setting("setup"),
        ".",
    )
