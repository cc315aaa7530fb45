"""Finds the code in a model's reply: in fences, bare, or as SEARCH/REPLACE edits of the parent."""

import itertools
import re

from skyd_daemon.agents import text_replies
from skyd_daemon.errors import Unusable
from skyd_protocol import folders

_LONGEST_SUMMARY = 160
_SHORTEST_FENCE = 3
_DOCUMENT_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_CUT_OFF = "The reply was cut off at the token limit. Reply with the code alone, and keep it short."

_LEADING_THINKING = re.compile(r"\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)", re.DOTALL)
_THINKING_TAG = re.compile(r"<(?P<slash>/?)think(?:ing)?>")

# `closing` is empty for a fence that is still open at the end of the reply.
_FENCE = re.compile(
    r"^(?P<indent>[ \t]*)(?P<marks>`{3,}|~{3,})[^`\n]*\n"
    r"(?P<code>.*?)"
    r"(?P<closing>^(?P=indent) {0,3}(?P=marks)[`~]*[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_FENCE_AFTER_PROSE = re.compile(r"^([^`\n]*[:.] ?)(```\w+)$", re.MULTILINE)

_HEADING_ABOVE_A_FENCE = re.compile(r"^(# skyd: file .*\n)\n*(`{3,}\w+\n)", re.MULTILINE)

_SEARCH = r"^[ \t]*<{5,9} SEARCH[ \t]*$"
_DIVIDER = r"[ \t]*={5,9}[ \t]*\n"
_REPLACE = r"[ \t]*>{5,9} REPLACE"
_EDIT_START = re.compile(_SEARCH, re.MULTILINE)
_MISLABELLED_EDIT_START = re.compile(r"^<{5,9}(?: .*)?$", re.MULTILINE)
# Each part stops at the next marker and never backtracks, or many unfinished edits would take minutes to refuse.
_EDIT = re.compile(
    rf"{_SEARCH}\n"
    rf"(?P<old>(?:(?!{_SEARCH}|{_DIVIDER}).*\n)*+){_DIVIDER}"
    rf"(?P<new>(?:(?!{_SEARCH}|{_REPLACE}).*\n)*+){_REPLACE}",
    re.MULTILINE,
)

_PYTHON_LINE = re.compile(
    r"^[ \t]*(?:(?:async )?def \w+.*[(:,]|class \w+.*:|import \w|from \S+ import |\w+ = |#|@\w)", re.MULTILINE
)


def code_blocks(reply: str, parent: str, cut_off: bool, language: str = "python") -> list[str]:
    """Return the parts of a reply that may be the program or its parameters, in order. Raises `Unusable` for none.

    In a reply that was `cut_off`, only closed fences count. Edits do not, since some of them may be missing.
    """
    text = _clean(reply)
    is_prose = text_replies.is_prose(language)
    is_edit = bool(_EDIT_START.search(text))
    fences = [fence for fence in _FENCE.finditer(text) if fence["code"].strip()]
    if cut_off:
        fences = [fence for fence in fences if fence["closing"]]
        if is_edit or is_prose or not fences:
            raise Unusable(_CUT_OFF)
    if not text.strip():
        raise Unusable("The reply was empty.")
    if is_edit:
        return [_apply_edits(parent, text), *_json_blocks_beside_edits(text)]
    if is_prose:
        return [text_replies.extract_text(_strip_thinking(reply), parent)]
    if fences:
        return [_fenced_code(fence) for fence in fences]
    if first_line := _PYTHON_LINE.search(text):
        return [text[first_line.start() :]]
    raise Unusable("The reply held no code.")


def blocks_of_files(reply: str, parent: str, cut_off: bool) -> list[str]:
    """Likewise for a program of several files. A model may name a file above its fence, or delete one outside any."""
    if cut_off:  # a file may be missing
        raise Unusable(_CUT_OFF)
    text = _HEADING_ABOVE_A_FENCE.sub(r"\2\1", _clean(reply))
    if not has_edits(text) and _has_inner_fence(text):
        raise Unusable("A file holds a code fence, which ends the block early. Put four backticks around that file.")
    deleted = dict.fromkeys(folders.deleted_in(text))
    return [*code_blocks(text, parent, cut_off), *([folders.joined(deleted)] if deleted else [])]


def _has_inner_fence(text: str) -> bool:
    fences = list(_FENCE.finditer(text))
    may_be_cut = any(_may_be_cut_by_a_bare_fence(*pair) for pair in itertools.pairwise(fences))
    return may_be_cut or any(map(_is_closed_by_an_inner_fence, fences))


def _may_be_cut_by_a_bare_fence(fence: re.Match[str], following: re.Match[str]) -> bool:
    """The line that opens an example in a document reads as the block's end, and its closing line as a new block."""
    names = list(folders.files_in(_fenced_code(fence)))
    ends_in_document = bool(names) and names[-1].lower().endswith(_DOCUMENT_SUFFIXES)
    is_bare = following[0].partition("\n")[0].strip() == fence["marks"]
    between = fence.string[fence.end() : following.start()]
    is_next_file = not between.strip() and folders.HEADING.match(following["code"])
    return ends_in_document and len(fence["marks"]) == _SHORTEST_FENCE and is_bare and not is_next_file


def _is_closed_by_an_inner_fence(fence: re.Match[str]) -> bool:
    return bool(re.search(rf"^ {{0,3}}{fence['marks']}[`~]*\w+[ \t]*$", _fenced_code(fence), re.MULTILINE))


def has_edits(reply: str) -> bool:
    """Return whether a reply gives SEARCH/REPLACE edits rather than a whole program."""
    return bool(_EDIT_START.search(_clean(reply)))


def pieces(reply: str) -> list[str]:
    """Return the parts of a reply that may hold advice: each fenced block, or else the whole text."""
    text = _clean(reply)
    return [_fenced_code(fence) for fence in _FENCE.finditer(text)] or [text]


def summary(reply: str) -> str:
    """Return the first line of prose, in which a model usually says what it did."""
    prose = _EDIT.sub("", _FENCE.sub("", _clean(reply))).strip()
    if _PYTHON_LINE.match(prose):
        return ""
    return prose.partition("\n")[0][:_LONGEST_SUMMARY]


def _clean(reply: str) -> str:
    """Remove the model's thinking, and repair the slips that small models make in fences and edit markers."""
    text = _FENCE_AFTER_PROSE.sub(r"\1\n\2", _strip_thinking(reply))
    if ">>>>> REPLACE" in text:
        text = _MISLABELLED_EDIT_START.sub("<<<<<<< SEARCH", text)
    return text


def _strip_thinking(reply: str) -> str:
    text = reply.replace("\r\n", "\n")
    if thinking := _LEADING_THINKING.match(text):
        return text[thinking.end() :]
    # Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
    tag = _THINKING_TAG.search(text)
    if tag and tag["slash"] and _ends_thinking(tag, text):
        return text[tag.end() :]
    return text


def _ends_thinking(closing_tag: re.Match[str], text: str) -> bool:
    """Return whether a closing tag ends the model's thinking. One within a sentence or within code is just text."""
    before, after = text[: closing_tag.start()], text[closing_tag.end() :]
    is_quoted = before[-1:] == after[:1] and before[-1:] in (" ", '"', "'", "`")
    if is_quoted and not after.startswith("```"):
        return False
    if not before or before.endswith(("\n", "```")):
        return True
    return not any(fence.start() < closing_tag.start() < fence.end() for fence in _FENCE.finditer(text))


def _fenced_code(fence: re.Match[str]) -> str:
    """Return the code in a fence. Inside a list item a fence is indented, and its code with it, which is undone."""
    return "\n".join(line.removeprefix(fence["indent"]) for line in fence["code"].split("\n"))


def _json_blocks_beside_edits(text: str) -> list[str]:
    """Return the fenced JSON objects outside the edits, which may declare parameters."""
    blocks = [fence["code"] for fence in _FENCE.finditer(_EDIT.sub("", text))]
    return [block for block in blocks if block.lstrip().startswith("{")]


def _apply_edits(parent: str, text: str) -> str:
    """Return the parent with every edit applied in turn. Raises `Unusable` if any of them fails."""
    edits = list(_EDIT.finditer(text))
    if len(edits) != len(_EDIT_START.findall(text)):
        raise Unusable("An edit lacks its ======= or >>>>>>> REPLACE line, so none was applied.")
    lines = parent.split("\n")
    for edit in edits:
        old_lines = edit["old"].split("\n")[:-1]
        new_lines = edit["new"].split("\n")[:-1]
        start = _find_once(old_lines, lines)
        lines[start : start + len(old_lines)] = new_lines
    return "\n".join(lines)


def _find_once(search_lines: list[str], source_lines: list[str]) -> int:
    """Return the index of the only place where these lines occur, ignoring trailing spaces. Raises `Unusable`."""
    wanted = [line.rstrip() for line in search_lines]
    if not any(wanted):
        raise Unusable("An edit's SEARCH text is empty, so none was applied.")
    source = [line.rstrip() for line in source_lines]
    starts = [index for index in range(len(source)) if source[index : index + len(wanted)] == wanted]
    if len(starts) == 1:
        return starts[0]
    first_line = next(line for line in wanted if line).strip()
    failure = f"The edit failed: the SEARCH text `{first_line}`"
    if starts:
        raise Unusable(f"{failure} matches {len(starts)} places; include more lines.")
    raise Unusable(f"{failure} is not in the code; copy whole lines exactly.")
