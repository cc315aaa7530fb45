"""`skyd accept`, and the offer to accept with which `skyd evolve` ends."""

import typer

from skyd import _controls
from skyd._text import wording
from skyd.cli import options, terminal
from skyd.cli.reports import display_path
from skyd.client import Client
from skyd_protocol.records import Edit, Summary


def accept(
    ref: options.Ref, candidate: options.CandidateId = None, env: options.EnvAgain = None, as_json: options.Json = False
) -> None:
    """Write a faster candidate into its file."""
    with Client() as client:
        summary = client.open_search(ref)
        edit = write_candidate(client, summary, candidate, env)
    if as_json:
        terminal.print_json(
            {"path": summary.problem.path, "candidateId": edit.candidate_id, "judgement": edit.judgement}
        )
    else:
        _print_written(summary, edit)


def offer_candidate(client: Client, summary: Summary, candidate_id: str, already_agreed: bool) -> None:
    """Write the candidate into its file if the user agrees. Otherwise, print the command that does it later."""
    question = wording.inert(f"Write {candidate_id} into {_destination(summary)}?")
    if already_agreed or (terminal.is_interactive() and typer.confirm(question)):
        edit = write_candidate(client, summary, candidate_id)
        _print_written(summary, edit)
    else:
        print_accept_command(summary, candidate_id)


def print_accept_command(summary: Summary, candidate_id: str) -> None:
    command = f"skyd accept {wording.short_ref(summary)} {candidate_id}"
    terminal.print_out(f"To write it into {_destination(summary)}:  {command}")


def write_candidate(client: Client, summary: Summary, candidate_id: str | None, env: list[str] | None = None) -> Edit:
    """Write a candidate into its file. Without an id, write the best one."""
    with terminal.spinner("Checking the file"):
        return _controls.accept(client, summary, candidate_id, env)


def _destination(summary: Summary) -> str:
    return "the project" if wording.is_workload(summary.problem) else display_path(summary.problem.path)


def _print_written(summary: Summary, edit: Edit) -> None:
    function_name = summary.problem.name
    if edit.rejudged:
        terminal.print_out(f"Code that {function_name} uses had changed, so {edit.candidate_id} was judged again.")
    files = " and ".join(display_path(file.path) for file in edit.files)
    gain = f"{function_name} {'goes from' if edit.judgement.command else 'is'} {wording.verdict(edit.judgement)}"
    terminal.print_out(f"Wrote {edit.candidate_id} into {files}: {gain}.")
