"""The pytest plugin that picks the tests to run, and notes how each one ends."""

import linecache
from collections.abc import Iterator
from typing import Any

import pytest

from . import startup
from .notes import TestEvent

_LONGEST_FAILURE = 300


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    """Several workers would share the tests out differently in each run, and coverage would only slow them."""
    if early_config.pluginmanager.hasplugin("xdist"):
        args.append("--numprocesses=0")
    if hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    yield


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if startup.chosen_tests:
        items[:] = [item for item in items if item.nodeid in startup.chosen_tests]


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
