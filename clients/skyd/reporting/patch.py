"""Writes a candidate as a patch that matches its file byte for byte, in encoding and line ends."""

import difflib
import io
import json
import os
from pathlib import Path

from skyd._files import SourceFile
from skyd._warning import warn
from skyd.client import Client
from skyd_protocol import folders
from skyd_protocol.errors import Refused
from skyd_protocol.records import Summary
from skyd_protocol.specs import AnyProgramSpec, FunctionSpec, WorkloadSpec

_DIFFLIB_HEADER_LINES = 2


def as_patch(client: Client, summary: Summary, candidate_id: str | None, variables: dict[str, str]) -> bytes:
    """`variables` are as for an accept."""
    spec = client.definition(summary.ref)
    if isinstance(spec, FunctionSpec):
        return _function_patch(client, summary, spec, candidate_id, variables)
    if isinstance(spec, WorkloadSpec):
        edit = client.accept_edit(summary.ref, candidate_id or summary.accepted, text="", variables=variables)
        paths = [Path(change.path) for change in edit.files]
        texts = [change.text for change in edit.files]
        return b"".join(map(_file_patch, paths, [SourceFile.read(path).text for path in paths], texts))
    return _program_patch(client, summary, spec, candidate_id)


def _function_patch(
    client: Client, summary: Summary, spec: FunctionSpec, candidate_id: str | None, variables: dict[str, str]
) -> bytes:
    """The edit that `skyd accept` would make, as a patch. So only a faster candidate has one."""
    candidate_id = candidate_id or summary.accepted
    has_faster_candidate = summary.selected and summary.selected.attempt
    if not candidate_id and not has_faster_candidate:
        raise Refused(f"{summary.ref} has found nothing faster, so there is nothing to patch.")

    function_path = Path(spec.path).resolve()
    function_file = SourceFile.read(function_path) if function_path.exists() else None
    if function_file and not summary.stale:
        base_text = function_file.text
    else:
        base_text = spec.text
        warn(f"{function_path.name} has changed, so the patch is for that file as it was when the search started.")

    edit = client.accept_edit(summary.ref, candidate_id, text=base_text, variables=variables)
    patches = []
    for change in edit.files:
        path = Path(change.path)
        before = base_text if path == function_path else SourceFile.read(path).text
        patches.append(_file_patch(path, before, change.text))
    return b"".join(patches)


def _file_patch(path: Path, before: str, after: str) -> bytes:
    """The patch for one file, in that file's own encoding."""
    encode = SourceFile.read(path).encoded if path.exists() else str.encode
    return _git_diff(path.relative_to(_patch_root(path)), encode(before), encode(after))


def _patch_root(path: Path) -> Path:
    """The folder from which a patch names the file: its repository's root, or the current folder, or its own."""
    for folder in path.parents:
        if (folder / ".git").exists():
            return folder
    if path.is_relative_to(Path.cwd()):
        return Path.cwd()
    return path.parent


def _program_patch(client: Client, summary: Summary, spec: AnyProgramSpec, candidate_id: str | None) -> bytes:
    texts = client.source(summary.ref, candidate_id, diff=False)
    before = _starting_program(client, summary, spec)
    if texts.source is None or texts.source == before:
        raise Refused(f"{texts.candidate.candidate_id} is what the search was given, so there is nothing to patch.")
    if folder := spec.seed_folder:
        old, new = folders.contents(folder, before or ""), folders.contents(folder, texts.source)
        changed = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
        return b"".join(_git_diff(Path(name), old.get(name), new.get(name)) for name in changed)
    return _git_diff(Path(f"solution{summary.problem.suffix}"), (before or "").encode(), texts.source.encode())


def _starting_program(client: Client, summary: Summary, spec: AnyProgramSpec) -> str | None:
    """The source of the search's seed, or else of its baseline. None if it started from nothing."""
    if spec.seed is not None:
        return spec.seed
    first = client.candidates(summary.ref, limit=1)[0]
    if not first.operator.is_starting_point:
        return None
    return client.source(summary.ref, first.candidate_id, diff=False).source


def _git_diff(path: Path, before: bytes | None, after: bytes | None) -> bytes:
    """A side is None if it lacks the file."""
    old_name = os.fsencode(_quote_if_needed(f"a/{path}"))
    new_name = os.fsencode(_quote_if_needed(f"b/{path}"))
    lines = [b"diff --git %b %b\n" % (old_name, new_name)]
    if before is None:
        lines, old_name = [*lines, b"new file mode 100644\n"], b"/dev/null"
    if after is None:
        lines, new_name = [*lines, b"deleted file mode 100644\n"], b"/dev/null"
    if before or after:
        lines += [b"--- %b\n" % old_name, b"+++ %b\n" % new_name]

    old_lines = io.BytesIO(before or b"").readlines()
    new_lines = io.BytesIO(after or b"").readlines()
    diff_lines = list(difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines))
    for line in diff_lines[_DIFFLIB_HEADER_LINES:]:
        lines.append(line)
        if not line.endswith(b"\n"):
            lines.append(b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _quote_if_needed(name: str) -> str:
    """Quote a file's name if it holds a space, or a character that must be escaped."""
    quoted = json.dumps(name, ensure_ascii=False)
    has_escapes = quoted != f'"{name}"'
    return quoted if has_escapes or " " in name else name
