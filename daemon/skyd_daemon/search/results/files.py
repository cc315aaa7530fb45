"""Keeps a search's results on disk, for people and other tools. skyd itself reads only the journal."""

import asyncio
import logging
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from skyd_daemon.problems import parameters
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import folders
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Candidate, Summary, program_id
from skyd_protocol.specs import ProgramSpec

log = logging.getLogger(__name__)


def claim(output_dir: str) -> None:
    """Make the folder that a client asked for, so that one which cannot be written shows before anything is spent."""
    if not Path(output_dir).is_absolute():
        raise InvalidParams(f"{output_dir} must be an absolute path, as the daemon has a working folder of its own.")
    try:
        _write(Path(output_dir), {".probe": b""})
        Path(output_dir, ".probe").unlink(missing_ok=True)
    except OSError as error:
        raise InvalidParams(f"Cannot write results to {output_dir}: {error.strerror}. Name another folder.") from error


async def save(event_log: EventLog, summary: Summary) -> None:
    """Write a search's results folder, and the client's copy of it.

    The journal has all of this too, so a folder that cannot be written is no reason to end the search.
    """
    if event_log.removed:
        return
    # With nothing selected, these files are removed, since the folder may hold those of an earlier search.
    source = info = params = None
    program: dict[str, bytes] = {}
    executable: tuple[str, ...] = ()
    selected = summary.selected
    if selected and selected.source:
        source = (await event_log.journal.text(selected.source)).encode()
        params = parameters.as_file(selected.parameters, selected.params).encode() or None
    if source and summary.problem.is_folder:
        definition = await event_log.definition()
        assert isinstance(definition, ProgramSpec)
        assert definition.seed_folder
        program, source = folders.contents(definition.seed_folder, source.decode()), None
        executable = definition.seed_folder.executable
    if selected and selected.source:
        info = _info(summary, selected, program)
    suffix = summary.problem.suffix
    files = {
        "results.json": _json(msgspec.structs.replace(summary, viewers=0)),
        f"best/solution{suffix}": source,
        f"best/best_program{suffix}": source,
        "best/best_program_info.json": info,
        "best/params.json": params,
    }
    if summary.state.settled:
        history = await event_log.journal.events(summary.ref)
        files["events.jsonl"] = await asyncio.to_thread(msgspec.json.Encoder().encode_lines, history)
    for folder in filter(None, (summary.folder, summary.spec.output_dir)):
        try:
            if summary.problem.is_folder:
                await asyncio.to_thread(_replace_program, Path(folder, "best"), program, executable)
            await asyncio.to_thread(_write, Path(folder), files)
        except OSError as error:
            log.warning("Cannot write the results of %s to %s: %s", summary.ref, folder, error)


def _info(summary: Summary, selected: Candidate, program: Collection[str]) -> bytes:
    info = {
        "id": program_id(summary.ref, selected.candidate_id),
        "ref": summary.ref,
        "candidate_id": selected.candidate_id,
        "score": selected.val_score,
        "holdout_score": selected.holdout_score,
        "metrics": selected.metrics,
        "params": selected.params,
        "iteration": selected.iteration,
        "generation": selected.generation,
    }
    return _json(info | {"files": sorted(program)} if program else info)


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


class _WrittenBefore(msgspec.Struct):
    files: tuple[str, ...] = ()


def _replace_program(best: Path, files: Mapping[str, bytes], executable: Collection[str]) -> None:
    """Of the files that are there, only those of the last program go. The user may have put others beside them."""
    try:
        before = msgspec.json.decode((best / "best_program_info.json").read_bytes(), type=_WrittenBefore)
    except (FileNotFoundError, msgspec.DecodeError):
        before = _WrittenBefore()
    for name in before.files:
        folders.path_in(best / "program", name).unlink(missing_ok=True)
    folders.write(best / "program", files, executable)


def _write(folder: Path, files: dict[str, bytes | None]) -> None:
    """Replace each file atomically, or remove it if its content is None."""
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{uuid.uuid4().hex}")
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
