"""The subject that runs the project's tests in a copy of the project, and then passes jobs on to their sites."""

import contextlib
import importlib.util
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from typing import Any, BinaryIO

from .. import bootstrap, wire
from ..errors import LoadError
from ..function.copy_folder import copy_project, signatures_in, temporary_folder_beside
from ..function.project_copy import ProjectCopy
from ..jobs import receive_request
from ..messages.base import FailureKind, JobFailure, Reply, Request
from ..messages.changes import Sighting
from ..messages.tests import RecordedCall, RunTests, SiteAnswer, TestRun
from ..sandbox import kernel
from ..sandbox.confinement import Confinement
from . import entry
from .notes import NOTES_VARIABLE, Notes, Plan, TestEvent

_PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", "--maxfail=0", "--continue-on-collection-errors")
_SITECUSTOMIZE = f"from {__package__} import startup\n\nstartup.begin()\n"
_OUTPUT_TAIL_BYTES = 2000
_MOST_CALLS = 1000
_MOST_RECIPE_CHARACTERS = 4_000_000


def serve(request: RunTests, confinement: Confinement, runner: BinaryIO) -> None:
    """Run the tests and report on them. Then pass each job on to its site."""
    try:
        notes, run = _run_tests(request, confinement)
    except LoadError as error:
        wire.send(runner, Reply(failure=error.failure, is_unloaded=True))
        return
    wire.send(runner, Reply([run]))
    sites = _Sites(notes)
    while job := receive_request(runner):
        wire.send(runner, sites.ask(job))


class _Sites:
    """The processes that wait at the sites."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._pipes: dict[int, tuple[BinaryIO, BinaryIO]] = {}

    def ask(self, request: Request) -> Any:
        """Return the reply of the request's site, which enforces the time limit itself."""
        with contextlib.suppress(OSError):
            requests, replies = self._pipes_of(request.site)
            wire.send(requests, request)
            if reply := wire.receive(replies):
                return reply
        return Reply(failure=JobFailure(FailureKind.CRASH, "ended the process that waited in its test"))

    def _pipes_of(self, site: int | None) -> tuple[BinaryIO, BinaryIO]:
        assert site is not None, "a job for the tests names its site"
        if site not in self._pipes:
            requests, replies = self._notes.pipes_of(site)
            self._pipes[site] = open(requests, "wb", opener=_open_at_once), open(replies, "rb", opener=_open_at_once)  # noqa: SIM115
        return self._pipes[site]


def _open_at_once(path: str, flags: int) -> int:
    """Opening a named pipe would otherwise wait for a process that may have died."""
    descriptor = os.open(path, flags & ~os.O_CREAT | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _run_tests(request: RunTests, confinement: Confinement) -> tuple[Notes, TestRun]:
    """Raises `LoadError` if they cannot be started."""
    if request.paths and not importlib.util.find_spec("pytest"):
        raise LoadError(f"{sys.executable} has no pytest. Install it there, or give a command that runs the tests")
    if request.records_calls or request.sites:
        request = entry.with_mark(request)
    function, copy = copy_project(request.function)
    request = replace(
        request,
        function=function,
        paths=list(map(copy.with_copied_paths, request.paths)),
        command=copy.with_copied_paths(request.command) if request.command else None,
        folder=copy.with_copied_paths(request.folder or function.root),
    )

    notes = Notes(tempfile.mkdtemp())
    notes.write_plan(Plan(request, confinement))
    bootstrap.link_package_into(notes.path)
    (notes.path / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    if request.sites:
        notes.write_signatures(signatures_in(function))
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
    else:
        confinement.confine_tests()

    began = time.monotonic()
    status, output = _run_command(request, notes)
    run = replace(_read_events(notes, copy), status=status, output=copy.with_real_paths(output))
    return notes, replace(run, seconds=time.monotonic() - began)


def _run_command(request: RunTests, notes: Notes) -> tuple[int | None, str]:
    """Run the tests. Return the exit status, or None if time ran out, and the end of the output."""
    added_path = os.pathsep.join([str(notes.path), *request.function.search_path])
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([added_path, *_given_python_path()]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_PLUGINS": f"{__package__}.plugin",
        "TMPDIR": temporary_folder_beside(request.function),
        "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {wire.IGNORING_PYTEST_DEPRECATIONS}",
        NOTES_VARIABLE: str(notes.path),
    }
    if not request.explains_asserts:
        environment["PYTEST_ADDOPTS"] += " --assert=plain"
    pytest = [sys.executable, *_PYTEST, *request.paths]
    with open(notes.path / "output", "w+", encoding="utf-8", errors="replace") as output:
        process = subprocess.Popen(
            bootstrap.keeping_on_path(request.command, added_path) if request.command else pytest,
            shell=request.command is not None,
            cwd=request.folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(request.seconds)
        except subprocess.TimeoutExpired:
            status = None
        # Nothing may go on changing the files. The paused processes have left the group.
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(max(0, os.fstat(output.fileno()).st_size - _OUTPUT_TAIL_BYTES))
        return status, output.read()


def _given_python_path() -> list[str]:
    return [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _read_events(notes: Notes, copy: ProjectCopy) -> TestRun:
    run = TestRun()
    calls_by_test: dict[str, list[RecordedCall]] = {}
    for event, test, detail in notes.events():
        match event:
            case TestEvent.STARTED:
                run.files[test] = copy.with_real_paths(detail)
            case TestEvent.REACHED:
                run.reached.append(test)
            case TestEvent.RECORDED:
                calls_by_test.setdefault(test, []).append(RecordedCall(**detail))
            case TestEvent.PAUSED:
                run.paused.append(detail)
            case TestEvent.ANSWERED:
                run.answers.append(SiteAnswer(*detail))
            case TestEvent.SIGHTED:
                run.sightings.append(Sighting(**detail))
            case TestEvent.PASSED:
                run.passed.append(test)
            case TestEvent.FAILED:
                run.failed[test] = copy.with_real_paths(detail)
    return replace(
        run,
        calls=_choose_calls(calls_by_test),
        reached=sorted(set(run.reached)),
        passed=[test for test in run.passed if test not in run.failed],  # a test can still fail in its teardown
    )


def _choose_calls(calls_by_test: dict[str, list[RecordedCall]]) -> list[RecordedCall]:
    """Take calls from each test in turn, so that one busy test does not crowd out the rest."""
    chosen: list[RecordedCall] = []
    characters_left = _MOST_RECIPE_CHARACTERS
    for one_from_each_test in itertools.zip_longest(*calls_by_test.values()):
        for call in filter(None, one_from_each_test):
            if len(chosen) < _MOST_CALLS and len(call.recipe or "") < characters_left / 2:
                chosen.append(call)
                characters_left -= len(call.recipe or "")
    return chosen
