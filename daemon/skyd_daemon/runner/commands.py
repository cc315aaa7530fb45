"""Runs a command in a working folder: a solution, its scorer, or a coding agent."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from . import scratch, standins
from .wire import Message

_LARGEST_RESULT_BYTES = 1 << 20


def load_nothing(params: Message) -> tuple[None, Message]:
    standins.install()
    return None, {}


def run(_: None, params: Message) -> Iterator[Message]:
    """With `files`, start the folder afresh. Links and the result are always reset: a solution may have forged them."""
    work, result = Path(params["work"]), Path(params["result"])
    if params["files"]:
        scratch.remove(work)
        work.mkdir()
        for name, text in params["files"].items():
            (work / name).write_bytes(text.encode())
    scratch.remove(result)
    for name, target in params["links"].items():
        scratch.remove(work / name)
        (work / name).symlink_to(target)
    sys.stdout.flush()
    try:
        status = subprocess.run(params["command"], cwd=work, env=os.environ | params["variables"]).returncode
    except OSError as error:
        yield {"error": f"cannot be started: {error}"}
        return
    if status:
        yield {"error": f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"}
    elif result.is_file():
        yield {"value": _text(result)}
    else:
        yield {"value": None}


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
