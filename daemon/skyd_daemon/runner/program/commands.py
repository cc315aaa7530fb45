"""Runs a command in a working folder: a solution, its scorer, or a coding agent."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .. import wire
from ..sandbox import scratch
from ..wire import Message
from . import standins
from .exec_command import become

_LARGEST_RESULT_BYTES = 1 << 20


def load_nothing(params: Message) -> tuple[None, Message]:
    standins.install()
    return None, {}


def start(params: Message, channel: BinaryIO) -> None:
    """With `files`, start the folder afresh. Links and the result are always reset: a solution may have forged them."""
    work = params["work"]
    if params["files"]:
        scratch.remove(work)
        os.mkdir(work)
        for name, text in params["files"].items():
            with open(os.path.join(work, name), "wb") as file:
                file.write(text.encode())
    scratch.remove(params["result"])
    os.chdir(work)
    for name, target in params["links"].items():
        scratch.remove(name)
        os.symlink(target, name)
    os.environ.update(params["variables"])
    try:
        become(params["command"], channel.close)
    except OSError as error:
        wire.send(channel, {"error": f"cannot be started: {error.strerror}: {params['command'][0]!r}"})


def outcome(status: int, params: Message) -> Message:
    """Read once the command has ended, with all that it started."""
    if status:
        return {"error": f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"}
    return {"value": _text(Path(params["result"])) if os.path.isfile(params["result"]) else None}


def delegate(_: None, params: Message) -> Iterator[Message]:
    """Give a shell line the prompt and a folder that holds the program, and see what it says and leaves."""
    work, prompt, said = (Path(name).absolute() for name in ("work", "prompt.txt", "said.txt"))
    solution = work / params["name"]
    work.mkdir()
    solution.write_bytes(params["source"].encode())
    prompt.write_bytes(params["prompt"].encode())
    ours = {"SKYD_PROMPT": prompt, "SKYD_SOLUTION": solution, "TMPDIR": os.environ["TMPDIR"], "PWD": work}
    variables = os.environ | params["variables"] | ours
    with prompt.open("rb") as stdin, said.open("wb") as stdout:
        ran = subprocess.run(params["line"], shell=True, cwd=work, env=variables, stdin=stdin, stdout=stdout)
    yield {"status": ran.returncode, "said": _text(said), "left": _text(solution) if solution.is_file() else ""}


def _text(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_LARGEST_RESULT_BYTES).decode("utf-8-sig", "replace")
