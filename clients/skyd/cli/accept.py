"""`skyd accept`, and the offer that ends `skyd evolve`."""

import typer

from skyd import _controls
from skyd._text import wording
from skyd.cli import options, terminal
from skyd.cli.reports import shown_path
from skyd.client import Client
from skyd_protocol.records import Edit, Summary


def accept(ref: options.Ref, candidate: options.CandidateId = None, as_json: options.Json = False) -> None:
    """Write a faster candidate into its file."""
    with Client() as client:
        summary = client.open_search(ref)
        edit = write(client, summary, candidate)
    if as_json:
        terminal.emit({"path": summary.problem.path, "candidateId": edit.candidate_id, "judgement": edit.judgement})
    else:
        _say_written(summary, edit)


def offer(client: Client, summary: Summary, candidate_id: str, agreed: bool) -> None:
    question = wording.inert(f"Write {candidate_id} into {shown_path(summary.problem.path)}?")
    if agreed or (terminal.is_interactive() and typer.confirm(question)):
        _say_written(summary, write(client, summary, candidate_id))
    else:
        say_how(summary, candidate_id)


def say_how(summary: Summary, candidate_id: str) -> None:
    command = f"skyd accept {wording.short_ref(summary)} {candidate_id}"
    terminal.say(f"To write it into {shown_path(summary.problem.path)}:  {command}")


def write(client: Client, summary: Summary, candidate: str | None) -> Edit:
    with terminal.activity("Checking the file"):
        return _controls.accept(client, summary, candidate)


def _say_written(summary: Summary, edit: Edit) -> None:
    if edit.rejudged:
        terminal.say(f"Code that {summary.problem.name} uses had changed, so {edit.candidate_id} was judged again.")
    gain = f"{summary.problem.name} is {wording.verdict(edit.judgement)}"
    terminal.say(f"Wrote {edit.candidate_id} into {shown_path(summary.problem.path)}: {gain}.")
