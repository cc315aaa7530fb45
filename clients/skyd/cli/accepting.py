"""`skyd accept`, and the offer that ends `skyd evolve`."""

import contextlib
from pathlib import Path

import typer

from skyd import _wording as wording
from skyd._files import SourceFile
from skyd.cli import options, terminal
from skyd.cli.reports import shown_path
from skyd.client import Client
from skyd_protocol.errors import MethodNotFound, Refused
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
    if not wording.is_function(summary.problem):
        raise Refused(f"{summary.ref} is not about a function in a file. Its result is in {summary.folder}/best.")
    file = SourceFile.read(Path(summary.problem.path))
    with terminal.activity("Checking the file"):
        edit = client.accept_edit(summary.ref, candidate, text=file.text)
    file.replace(edit.text)
    with contextlib.suppress(MethodNotFound):  # an older daemon that is at work is used as it is
        client.dismiss(summary.ref, accepted=edit.candidate_id)
    return edit


def _say_written(summary: Summary, edit: Edit) -> None:
    if edit.rejudged:
        terminal.say(f"Code that {summary.problem.name} uses had changed, so {edit.candidate_id} was judged again.")
    gain = f"{summary.problem.name} is {wording.verdict(edit.judgement)}"
    terminal.say(f"Wrote {edit.candidate_id} into {shown_path(summary.problem.path)}: {gain}.")
