"""Answers a model's tool calls, and decides which parts of the project the model may not see.

It never sees what is outside the project, what git ignores, dot files, holdout data or the results of earlier searches.
A file of settings or data that holds a secret is hidden whole, since the values beside one secret are likely to be
secrets too. Code is what the model needs, so it is shown, with its secrets masked.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from skyd_daemon.agents.gateway_api import ToolCall
from skyd_daemon.agents.tools import TOOLS, ListFiles, ReadFile, RunTools, SearchFiles
from skyd_daemon.execution.git import GitFailed
from skyd_daemon.runner.tool_folders import is_tool_folder
from skyd_daemon.scanner import detect, find_secrets, git_files
from skyd_daemon.secrets import files
from skyd_daemon.secrets.masking import Mask
from skyd_daemon.secrets.scanner_api import File, ListVisibleFiles, Secret
from skyd_protocol.errors import Refused

_MOST_CALLS = 8
_MOST_FILES = 5000
_LARGEST_FILE_BYTES = 1 << 20
_LONGEST_RESULT = 8000
_LONGEST_LINE = 400
_SAMPLED_CHARACTERS = 16_000
_DOTTED_OR_HOLDOUT = re.compile(r"\..*|.*h[eo]ld[-_ ]?out.*", re.IGNORECASE | re.DOTALL)
# A bare password, or a key in binary, looks like nothing to a scanner. Only the file's name gives it away.
_NAME_OF_A_KEY_STORE = re.compile(
    r".*\.(pem|key|p12|pfx)(\W.*)?|id_(rsa|dsa|ecdsa|ed25519).*|(secret|credential)s?(\.(json|ya?ml|toml|ini|txt))?",
    re.IGNORECASE | re.DOTALL,
)
# Terraform's state holds every password that it has made, under names such as `result`.
_TERRAFORM_STATE = re.compile(r'"terraform_version"\s*:')
# A hidden file and a missing one get the same answer, so that the answer does not show which files exist.
_NOT_AVAILABLE = "The project has nothing there that you may see. Paths start from its root."
_LINE_LEFT_OUT = "[This line is left out, as it may hold a secret.]"


def run_tools(request: RunTools) -> list[str]:
    """Return one answer for each of the request's tool calls."""
    try:
        project = _VisibleProject(request.root, request.hidden, request.secrets)
    except GitFailed:
        return ["The project cannot be shown, since git cannot say which of its files to hide."] * len(request.calls)
    answers = [project.answer(call) for call in request.calls[:_MOST_CALLS]]
    answers += [f"At most {_MOST_CALLS} calls are answered at a time." for _ in request.calls[_MOST_CALLS:]]
    return answers


def list_visible_files(request: ListVisibleFiles) -> list[str]:
    try:
        return _VisibleProject(request.root, request.hidden).files()
    except GitFailed as error:
        raise Refused(f"{request.root} cannot be copied, since git cannot say what to hide: {error}") from None


class _VisibleProject:
    """The project as a model may see it."""

    def __init__(self, root: str, hidden: Iterable[str], secrets: Iterable[Secret] = ()) -> None:
        self._root = Path(root).resolve()
        self._hidden = [Path(path).resolve() for path in hidden]
        self._mask = Mask(secrets)
        self._unignored_files = git_files.unignored(self._root)
        self._unignored_folders = {self._root}
        for file in self._unignored_files:
            self._unignored_folders.update(file.parents)

    def files(self) -> list[str]:
        visible = [file for file in self._walk(self._root) if not self._is_data_with_secrets(file)]
        return [name for file in visible if (name := str(file.relative_to(self._root))).isprintable()]

    def answer(self, call: ToolCall) -> str:
        if call.name not in TOOLS:
            return f"There is no such tool. The tools are: {', '.join(TOOLS)}."
        try:
            arguments: Any = msgspec.json.decode(call.arguments or "{}", type=TOOLS[call.name], strict=False)
            path = Path(os.path.normpath(self._root / arguments.path))
            if not self._is_allowed(path) or not path.exists() or self._is_data_with_secrets(path):
                return _NOT_AVAILABLE
            return _first_page(self._result_lines(arguments, path)) or "Nothing was found."
        except (msgspec.DecodeError, ValueError, RuntimeError) as error:
            return f"The arguments will not do: {error}."
        except OSError as error:
            return f"That cannot be read: {error.strerror}."

    def _result_lines(self, arguments: ListFiles | ReadFile | SearchFiles, path: Path) -> Iterator[str]:
        if isinstance(arguments, SearchFiles):
            return self._search(path, arguments.text.casefold())
        if isinstance(arguments, ListFiles) or path.is_dir():
            return self._list(path)
        return self._read(path, arguments.start_line)

    def _list(self, path: Path) -> Iterator[str]:
        for file in self._files_at(path):
            if not self._is_data_with_secrets(file):
                yield self._shown_name(file)

    def _read(self, file: Path, start_line: int) -> Iterator[str]:
        lines = _numbered_lines(file)
        if not lines:
            yield "It is empty, too large, or not text."
            return
        mask = self._mask_for(file)
        for number, line in lines[start_line - 1 :]:
            shown = _without_secrets(line, file, mask)
            yield f"{number}: {_LINE_LEFT_OUT if shown is None else shown}"

    def _search(self, path: Path, wanted: str) -> Iterator[str]:
        for file in self._files_at(path):
            hits = [(number, line) for number, line in _numbered_lines(file) if wanted in line.casefold()]
            if not hits or self._is_data_with_secrets(file):
                continue
            mask = self._mask_for(file)
            for number, line in hits:
                shown = _without_secrets(line, file, mask)
                # The text must still be there after masking, or searches could spell a secret out letter by letter.
                if shown is not None and wanted in shown.casefold():
                    yield f"{self._shown_name(file)}:{number}: {shown.strip()}"

    def _files_at(self, path: Path) -> Iterable[Path]:
        if not path.is_dir():
            return [path]
        return itertools.islice(self._walk(path), _MOST_FILES)

    def _walk(self, top: Path) -> Iterator[Path]:
        for folder, subfolder_names, file_names in os.walk(top):
            subfolders = [Path(folder, name) for name in sorted(subfolder_names)]
            subfolder_names[:] = [
                subfolder.name
                for subfolder in subfolders
                if self._is_allowed(subfolder) and not is_tool_folder(subfolder)
            ]
            yield from filter(self._is_allowed, [Path(folder, name) for name in sorted(file_names)])

    def _is_allowed(self, path: Path) -> bool:
        """Return whether a path may be seen, both as it is written and with its links followed."""
        real_path = Path(os.path.realpath(path))  # raises `ValueError` for a malformed path, which the model is told
        return self._is_allowed_as_written(path) and self._is_allowed_as_written(real_path)

    def _is_allowed_as_written(self, path: Path) -> bool:
        if not path.is_relative_to(self._root):
            return False
        path_and_parents = (path, *path.parents)
        # Git lists a link to a folder as a file, so a path through such a link has a listed "file" among its parents.
        if path not in self._unignored_folders and self._unignored_files.isdisjoint(path_and_parents):
            return False
        for part in path.relative_to(self._root).parts:
            if _DOTTED_OR_HOLDOUT.fullmatch(part) or _NAME_OF_A_KEY_STORE.fullmatch(part):
                return False
        if any(path.is_relative_to(hidden) for hidden in self._hidden):
            return False
        below_root = [folder for folder in path_and_parents if self._root in folder.parents]
        return not any(map(_is_results_folder, below_root))

    def _is_data_with_secrets(self, path: Path) -> bool:
        """Return whether a file must be hidden whole.

        Only the start of a long file is examined here. Every line is examined again when it is shown.
        """
        real_path = Path(os.path.realpath(path))
        name = str(real_path.relative_to(self._root))
        if real_path.is_dir() or files.is_code(name):
            return False
        if find_secrets.is_secrets_file(name):
            return True
        sample = files.read(real_path, _LARGEST_FILE_BYTES)[:_SAMPLED_CHARACTERS]
        if _TERRAFORM_STATE.search(sample) or find_secrets.secrets_in(File(name, sample)):
            return True
        return any(detect.holds_secret(name, line) for line in sample.split("\n"))

    def _mask_for(self, file: Path) -> Mask:
        """Return a mask for the project's known secrets and the file's own, as the daemon may not have read it."""
        text = files.read(file, _LARGEST_FILE_BYTES)
        own_secrets = find_secrets.secrets_in(File(file.resolve().name, text))
        if set(own_secrets) <= set(self._mask.secrets):
            return self._mask
        return Mask([*self._mask.secrets, *own_secrets])

    def _shown_name(self, file: Path) -> str:
        name = self._mask.text(files.without_surrogates(str(file.relative_to(self._root))))
        for token in list(detect.tokens_in(name)):
            name = name.replace(token, "<secret>")
        return name


def _numbered_lines(file: Path) -> list[tuple[int, str]]:
    text = files.read(file, _LARGEST_FILE_BYTES)
    if not text:
        return []
    return list(enumerate(text.rstrip("\n").split("\n"), start=1))


def _without_secrets(line: str, file: Path, mask: Mask) -> str | None:
    """Return a line with its secrets masked, or None if it seems to hold one even then."""
    masked = mask.text(line)
    return None if detect.holds_secret(file.name, masked) else masked


def _is_results_folder(folder: Path) -> bool:
    """Return whether a folder holds the results of an earlier search, which include its holdout scores."""
    return os.path.isfile(folder / "results.json") and os.path.isfile(folder / "events.jsonl")


def _first_page(lines: Iterable[str]) -> str:
    page = ""
    for line in lines:
        if len(page) > _LONGEST_RESULT:
            return f"{page}[There is more. Ask for a later line, or for less.]"
        page += f"{line[:_LONGEST_LINE]}\n"
    return page
