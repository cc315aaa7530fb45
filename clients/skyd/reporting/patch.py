"""A candidate as a patch, true to the bytes of the file that it is for."""

import difflib
import io
import json
import os
from pathlib import Path

from skyd._files import SourceFile
from skyd._warning import warn
from skyd.client import Client
from skyd_protocol.errors import Refused
from skyd_protocol.records import Summary
from skyd_protocol.specs import AnyProgramSpec, FunctionSpec


def as_patch(client: Client, summary: Summary, candidate: str | None) -> bytes:
    spec = client.definition(summary.ref)
    if isinstance(spec, FunctionSpec):
        return _of_function(client, summary, spec, candidate)
    return _of_program(client, summary, spec, candidate)


def _of_function(client: Client, summary: Summary, spec: FunctionSpec, candidate: str | None) -> bytes:
    """It is the edit that accept would make, so only a faster candidate has one."""
    if not (candidate or summary.accepted or (summary.selected and summary.selected.attempt)):
        raise Refused(f"{summary.ref} has found nothing faster, so there is nothing to patch.")
    path = Path(spec.path).resolve()
    file = SourceFile.read(path) if path.exists() else None
    if file and not summary.stale:
        before = file.text
    else:
        before = spec.text
        warn(f"{path.name} has changed, so the patch is for that file as it was when the search started.")
    edit = client.accept_edit(summary.ref, candidate or summary.accepted, text=before)
    patches = []
    for change in edit.files:
        changed = Path(change.path)
        old_text = before if changed == path else SourceFile.read(changed).text
        patches.append(_of_file(changed, old_text, change.text))
    return b"".join(patches)


def _of_file(path: Path, before: str, after: str) -> bytes:
    """The patch is in the file's own encoding, and names it from its repository's root if it has one."""
    encode = SourceFile.read(path).encoded if path.exists() else str.encode
    repository = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    here = Path.cwd() if path.is_relative_to(Path.cwd()) else path.parent
    return _unified(path.relative_to(repository or here), encode(before), encode(after))


def _of_program(client: Client, summary: Summary, spec: AnyProgramSpec, candidate: str | None) -> bytes:
    found = client.source(summary.ref, candidate, diff=False)
    before = spec.seed
    if before is None:
        first = client.candidates(summary.ref, limit=1)[0]
        before = client.source(summary.ref, first.candidate_id, diff=False).source if first.operator.is_floor else None
    if found.source is None or found.source == before:
        raise Refused(f"{found.candidate.candidate_id} is what the search was given, so there is nothing to patch.")
    return _unified(Path(f"solution{summary.problem.suffix}"), (before or "").encode(), found.source.encode())


def _unified(path: Path, before: bytes, after: bytes) -> bytes:
    old, new = (os.fsencode(_quoted(f"{side}/{path}")) for side in "ab")
    lines = difflib.diff_bytes(difflib.unified_diff, io.BytesIO(before).readlines(), io.BytesIO(after).readlines())
    hunks = (each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in list(lines)[2:])
    return b"diff --git %b %b\n--- %b\n+++ %b\n%b" % (old, new, old, new, b"".join(hunks))


def _quoted(name: str) -> str:
    quoted = json.dumps(name, ensure_ascii=False)
    return name if quoted == f'"{name}"' and " " not in name else quoted
