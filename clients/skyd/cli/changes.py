"""`skyd check --base`: judges the working tree against a git ref."""

import os
from enum import StrEnum
from pathlib import Path

from msgspec.structs import replace

from skyd._requests import change, function, settings
from skyd._text import changes
from skyd.cli import consent, follow, reports, terminal
from skyd.client import Client
from skyd.reporting import pull_request
from skyd_protocol.specs import Isolation, Workload
from skyd_protocol.verdicts import ChangeJudgement, Verdict


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"


def judge_change(
    base: str,
    names: list[str],
    *,
    calls: list[str] | None,
    given: Workload | None,
    flags: dict[str, object],
    form: Format | None,
) -> bool:
    """Print the verdict, as JSON if there is no `form`. Return whether the change is right, and no slower."""
    paths = [function.real_path(Path(os.path.abspath(name))) for name in names]
    effective_settings = settings.load(change.file_in_project(paths), flags)
    spec = change.spec(base, paths, calls or (), effective_settings, Path.cwd() if flags["tests"] else None)
    spec = replace(spec, workload=given)
    variables = function.variables(effective_settings)

    def send(skip_sandbox: bool) -> ChangeJudgement:
        with Client() as client, follow.preparing("Reading the change") as set_text:
            client.on_notice(set_text)
            request = replace(spec, sandbox=Isolation.OFF) if skip_sandbox else spec
            return client.check_change(request, effective_settings.seed or 0, variables)

    result = consent.run_or_ask_to_skip_sandbox(send, "Call the changed code with made-up inputs anyway?")
    if form is None:
        terminal.print_json(result)
    elif form is Format.MARKDOWN:
        terminal.print_out(pull_request.markdown(result).rstrip())
    elif form is Format.GITHUB:
        _print_for_github(result, spec.root)
    else:
        _print_text(result, base)
    return result.verdict in (Verdict.FASTER, Verdict.SAME)


def _print_text(result: ChangeJudgement, base: str) -> None:
    colour = reports.VERDICT_COLOURS.get(result.verdict)
    terminal.print_out(f"Against {base}: {changes.headline(result)}", bold=True, fg=colour)
    reports.print_rows(*changes.evidence(result))
    if result.changes:
        terminal.print_out()
        rows = [(row.target, changes.verdict_of(row), changes.compared_through(row)) for row in result.changes]
        terminal.print_table([("Change", "Verdict", "Compared through"), *rows])
    for target, reason in changes.other_reasons(result):
        terminal.print_out(f"\n{target}: {reason}")
    reports.print_reproducer(result.reproducer)


def _print_for_github(result: ChangeJudgement, root: str) -> None:
    """Within a workflow, the job's summary gets the Markdown too."""
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
    for command in pull_request.annotations(result, lambda file: os.path.relpath(Path(root, file), workspace)):
        terminal.print_out(command)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(pull_request.markdown(result))
