"""Runs a command in a working folder: a solution, its scorer, or a coding agent."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .. import wire
from ..messages.programs import PrepareForCommands, RunAgent, RunCommand, ScorerResult
from ..sandbox import scratch
from . import standins
from .exec_command import exec_command
from .program_files import write_files

_LARGEST_RESULT_BYTES = 1 << 20


def prepare_for_commands(_: PrepareForCommands) -> tuple[None, None]:
    standins.install()
    return None, None


def start_command(job: RunCommand, channel: BinaryIO) -> None:
    """Set up the folder and turn this process into the command. If it cannot start, send the reason on `channel`."""
    if job.files:
        scratch.remove(job.folder)
        os.mkdir(job.folder)
        write_files(job.folder, job.files)
    # The result file and the links are reset every time, since a solution that ran here may have forged them.
    scratch.remove(job.result_path)
    os.chdir(job.folder)
    for name, target in job.links.items():
        scratch.remove(name)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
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


def run_agent(_: None, job: RunAgent) -> Iterator[int]:
    environment = {**os.environ, **job.variables}
    with open(job.stdin, "rb") as stdin, open(job.stdout, "wb") as stdout:
        yield subprocess.call(job.line, shell=True, cwd=job.folder, env=environment, stdin=stdin, stdout=stdout)


def _read_start_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_LARGEST_RESULT_BYTES).decode("utf-8-sig", "replace")
