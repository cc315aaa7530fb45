"""Runs a command in a working folder: a solution, its scorer, or a coding agent."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .. import wire
from ..messages.programs import AgentResult, PrepareForCommands, RunAgent, RunCommand, ScorerResult
from ..sandbox import scratch
from . import standins
from .exec_command import exec_command

_LARGEST_RESULT_BYTES = 1 << 20


def prepare_for_commands(_: PrepareForCommands) -> tuple[None, None]:
    standins.install()
    return None, None


def start_command(job: RunCommand, channel: BinaryIO) -> None:
    """Set up the folder and turn this process into the command. If it cannot start, send the reason on `channel`."""
    if job.files:
        scratch.remove(job.folder)
        os.mkdir(job.folder)
        for name, text in job.files.items():
            Path(job.folder, name).write_bytes(text.encode())
    # The result file and the links are reset every time, since a solution that ran here may have forged them.
    scratch.remove(job.result_path)
    os.chdir(job.folder)
    for name, target in job.links.items():
        scratch.remove(name)
        os.symlink(target, name)
    os.environ.update(job.variables)
    try:
        exec_command(job.command, channel.close)
    except OSError as error:
        wire.send(channel, ScorerResult(error=f"cannot be started: {error.strerror}: {job.command[0]!r}"))


def read_result(job: RunCommand, status: int) -> ScorerResult:
    """Return the result of a command, once it and every process that it started have ended."""
    if status > 0:
        return ScorerResult(error=f"exited with status {status}")
    if status < 0:
        return ScorerResult(error=f"was killed by signal {-status}")
    if not os.path.isfile(job.result_path):
        return ScorerResult()
    return ScorerResult(_read_start_of(Path(job.result_path)))


def run_agent(_: None, job: RunAgent) -> Iterator[AgentResult]:
    """Run a coding agent on the program, and yield what it printed and what it made of the program."""
    folder = Path("work").absolute()
    program_path = folder / job.file_name
    prompt_path = Path("prompt.txt").absolute()
    stdout_path = Path("stdout.txt").absolute()
    folder.mkdir()
    program_path.write_bytes(job.source.encode())
    prompt_path.write_bytes(job.prompt.encode())
    environment = {
        **os.environ,
        **job.variables,
        "SKYD_PROMPT": str(prompt_path),
        "SKYD_SOLUTION": str(program_path),
        "TMPDIR": os.environ["TMPDIR"],
        "PWD": str(folder),
    }
    with prompt_path.open("rb") as stdin, stdout_path.open("wb") as stdout:
        process = subprocess.run(job.line, shell=True, cwd=folder, env=environment, stdin=stdin, stdout=stdout)
    source = _read_start_of(program_path) if program_path.is_file() else ""
    yield AgentResult(process.returncode, _read_start_of(stdout_path), source)


def _read_start_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_LARGEST_RESULT_BYTES).decode("utf-8-sig", "replace")
