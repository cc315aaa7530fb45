"""The pytest plugin that picks the tests to run, and notes how each one ends."""

import linecache
import time
from collections.abc import Iterator
from typing import Any

import pytest

from ..change.test_files import likeliest_first
from . import startup
from .notes import TestEvent

_LONGEST_FAILURE = 300
_LEAST_SECONDS = 3
_seconds = time.perf_counter  # a test may put another clock in its place
_first_test_began = 0.0


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    """Several workers would share the tests out differently in each run, and coverage would only slow them."""
    if early_config.pluginmanager.hasplugin("xdist"):
        args.append("--numprocesses=0")
    if hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    if startup.tracer:
        startup.tracer.stop()  # collecting the tests takes long, and a call that is made meanwhile belongs to none
    yield


def pytest_collectreport(report: Any) -> None:
    if report.failed and startup.notes:
        errors = [line[1:].strip() for line in str(report.longrepr).splitlines() if line.startswith("E ")]
        startup.notes.add(TestEvent.FAILED, report.nodeid, (errors or ["it cannot be collected"])[0][:_LONGEST_FAILURE])


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if startup.chosen_tests:
        items[:] = [item for item in items if item.nodeid in startup.chosen_tests]
    elif startup.tracing and startup.tracing.seconds:
        items[:] = likeliest_first(items, startup.tracing.hints)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    global _first_test_began
    _first_test_began = _first_test_began or _seconds()
    if startup.tracer:
        startup.report_sightings("")
        startup.tracer.start()
    yield
    if startup.tracer and startup.tracing:
        startup.tracer.stop()
        startup.report_sightings(item.nodeid)
        limit = startup.tracing.seconds
        if limit and _seconds() - _first_test_began > (_LEAST_SECONDS if startup.tracer.has_seen_all else limit):
            item.session.shouldstop = "the time for these tests is up"


def pytest_runtest_logstart(nodeid: str) -> None:
    if startup.calls:
        startup.calls.start_test(nodeid)


def pytest_runtest_setup(item: Any) -> None:
    if startup.notes:
        startup.notes.add(TestEvent.STARTED, item.nodeid, str(item.path))


def pytest_runtest_logreport(report: Any) -> None:
    if startup.notes is None:
        return
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        reason = crash.message if crash else str(report.longrepr).strip()[-_LONGEST_FAILURE:]
        if crash and reason == "AssertionError":
            reason = linecache.getline(crash.path, crash.lineno).strip() or reason
        startup.notes.add(TestEvent.FAILED, report.nodeid, reason)
    elif report.passed and report.when == "call":
        startup.notes.add(TestEvent.PASSED, report.nodeid)
