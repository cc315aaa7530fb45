"""`skyd doctor`: checks that this machine and these settings are ready for a search, and says what to fix."""

from pathlib import Path
from typing import Any

import typer

from skyd._requests import agents, settings
from skyd.cli import options, terminal
from skyd.client import Client
from skyd.config import Config
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Finding
from skyd_protocol.specs import Isolation

_STATUS_WIDTH = 5
_TOPIC_WIDTH = 10


def doctor(
    model: options.Model = None,
    api_base: options.ApiBase = None,
    price: options.Price = None,
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """Show what is contained here, the interpreter and the model's settings. Exit with 1 if no search could run."""
    with terminal.spinner("Looking"):
        findings = _diagnose({"model": model, "api_base": api_base, "price": price, "python": python})
    if as_json:
        terminal.print_json({"findings": findings})
    else:
        for finding in findings:
            _print_finding(finding)
    if any(finding.is_fatal for finding in findings):
        raise typer.Exit(1)


def _print_finding(finding: Finding) -> None:
    if finding.is_fatal:
        status, colour = "FAIL", "red"
    elif finding.fix:
        status, colour = "note", "yellow"
    else:
        status, colour = "ok", None
    terminal.print_out(f"{status:<{_STATUS_WIDTH}}{finding.topic:<{_TOPIC_WIDTH}}{finding.text}", fg=colour)
    if finding.fix and finding.fix != finding.text:
        indent = " " * (_STATUS_WIDTH + _TOPIC_WIDTH)
        terminal.print_out(f"{indent}Fix: {finding.fix}")


def _diagnose(flags: dict[str, Any]) -> list[Finding]:
    """Check the settings that a search in the current folder would get, and have the daemon check the machine."""
    # Settings and interpreters are looked up from a file. This one need not exist.
    file_here = Path.cwd() / "pyproject.toml"
    try:
        effective_settings = settings.load(file_here, flags)
        agent = agents.choose(settings.from_flags(flags), Config(), effective_settings, file_here.parent)
        python = settings.interpreter(effective_settings.python, file_here)
    except SkydError as error:
        return [Finding("Settings", str(error), str(error), is_fatal=True)]

    models = agent.models
    environment = agent.environment if models else {}
    try:
        with Client() as client:
            info = client.initialize()
            findings = [Finding("Daemon", f"skyd {info.version} is running as process {info.pid}.")]
            findings += client.diagnose(python, models, environment)
    except SkydError as error:
        return [Finding("Daemon", str(error), "See `skyd daemon logs`, or try `skyd daemon stop`.", is_fatal=True)]

    if effective_settings.sandbox is Isolation.OFF:
        findings.append(Finding("Settings", "The sandbox is switched off.", "Remove `sandbox` from your config.toml."))
    if agent.command:
        findings.append(Finding("Agent", f"The command {agent.command.name}. It was not run."))
    elif not models:
        findings.append(
            Finding("Model", "None, so the offline agent writes candidates.", "Set SKYD_MODEL, or pass --model.")
        )
    return findings
