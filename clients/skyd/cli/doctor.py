"""`skyd doctor`: whether this machine and these settings are ready for a search, and how to mend what is not."""

from pathlib import Path
from typing import Any

import typer

from skyd._requests import agents
from skyd._requests import settings as _settings
from skyd.cli import options, terminal
from skyd.client import Client
from skyd.config import Config
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Finding
from skyd_protocol.specs import Isolation


def doctor(
    model: options.Model = None,
    api_base: options.ApiBase = None,
    price: options.Price = None,
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """Show what is contained here, the interpreter and the model's settings. Exit with 1 if no search could run."""
    with terminal.activity("Looking"):
        findings = _findings({"model": model, "api_base": api_base, "price": price, "python": python})
    if as_json:
        terminal.emit({"findings": findings})
    else:
        for each in findings:
            mark, colour = ("FAIL", "red") if each.is_fatal else ("note", "yellow") if each.fix else ("ok", None)
            terminal.say(f"{mark:<5}{each.topic:<10}{each.text}", fg=colour)
            if each.fix and each.fix != each.text:
                terminal.say(f"{'':<15}Fix: {each.fix}")
    if any(each.is_fatal for each in findings):
        raise typer.Exit(1)


def _findings(flags: dict[str, Any]) -> list[Finding]:
    near = Path.cwd() / "pyproject.toml"
    try:
        settings = _settings.load(near, flags)
        agent = agents.chosen(_settings.from_flags(flags), Config(), settings, near.parent)
        python, models = _settings.interpreter(settings.python, near), agent.get("models", ())
    except SkydError as error:
        return [Finding("Settings", str(error), str(error), is_fatal=True)]
    try:
        with Client() as client:
            info = client.initialize()
            found = client.diagnose(python, models, agent["environment"] if models else {})
    except SkydError as error:
        return [Finding("Daemon", str(error), "See `skyd daemon logs`, or try `skyd daemon stop`.", is_fatal=True)]
    if settings.sandbox is Isolation.OFF:
        found.append(Finding("Settings", "The sandbox is switched off.", "Remove `sandbox` from your config.toml."))
    if command := agent.get("command"):
        found.append(Finding("Agent", f"The command {command.name}. It was not run."))
    elif not models:
        found.append(
            Finding("Model", "None, so the offline agent writes candidates.", "Set SKYD_MODEL, or pass --model.")
        )
    return [Finding("Daemon", f"skyd {info.version} is running as process {info.pid}."), *found]
