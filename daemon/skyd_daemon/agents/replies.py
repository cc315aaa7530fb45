"""Finds the code in a model's reply: in fences, bare, or as SEARCH/REPLACE edits of the parent."""

import re

from skyd_daemon.agents import text_replies
from skyd_daemon.errors import Unusable

_THINKING = re.compile(r"\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)", re.DOTALL)
_THINKING_TAG = re.compile(r"<(/?)think(?:ing)?>")
_FENCE = re.compile(r"^([ \t]*)(`{3,}|~{3,})[^`\n]*\n(.*?)(^\1 {0,3}\2[`~]*[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_FENCE_AFTER_PROSE = re.compile(r"^([^`\n]*[:.] ?)(```\w+)$", re.MULTILINE)
_EDIT_START = re.compile(r"^[ \t]*<{5,9} SEARCH[ \t]*$", re.MULTILINE)
_ANY_START = re.compile(r"^<{5,9}(?: .*)?$", re.MULTILINE)
# Each part stops at the next marker and never backtracks, or many unfinished edits would take minutes to refuse.
_EDIT = re.compile(
    r"{0}\n((?:(?!{0}|{1}).*\n)*+){1}((?:(?!{0}|{2}).*\n)*+){2}".format(
        _EDIT_START.pattern, r"[ \t]*={5,9}[ \t]*\n", r"[ \t]*>{5,9} REPLACE"
    ),
    re.MULTILINE,
)
_CODE_LINE = re.compile(
    r"^[ \t]*(?:(?:async )?def \w+.*[(:,]|class \w+.*:|import \w|from \S+ import |\w+ = |#|@\w)", re.MULTILINE
)


def code_blocks(reply: str, parent: str, cut_off: bool, language: str = "python") -> list[str]:
    """The pieces of a reply that may be the program or its parameters, in order. Raises `Unusable` for none.

    Of a reply that was `cut_off`, only closed fences count, and no edits, since the rest of them may be missing.
    """
    text = _visible(reply)
    fences = [match for match in _FENCE.finditer(text) if match[3].strip() and (match[4] or not cut_off)]
    is_prose = language.lower() in text_replies.LANGUAGES
    if cut_off and (_EDIT_START.search(text) or not fences or is_prose):
        raise Unusable("The reply was cut off at the token limit. Reply with the code alone, and keep it short.")
    if not text.strip():
        raise Unusable("The reply was empty.")
    if _EDIT_START.search(text):
        fenced = (match[3] for match in _FENCE.finditer(_EDIT.sub("", text)))
        return [_edited(parent, text), *(each for each in fenced if each.lstrip().startswith("{"))]
    if is_prose:
        return [text_replies.text_in(_after_thinking(reply), parent)]
    if fences:
        return [_unindented(match[3], match[1]) for match in fences]
    if code := _CODE_LINE.search(text):
        return [text[code.start() :]]
    raise Unusable("The reply held no code.")


def has_edits(reply: str) -> bool:
    return bool(_EDIT_START.search(_visible(reply)))


def pieces(reply: str) -> list[str]:
    """Where advice may be: in each fence, or else anywhere."""
    text = _visible(reply)
    return [_unindented(match[3], match[1]) for match in _FENCE.finditer(text)] or [text]


def summary(reply: str) -> str:
    """The first line of prose, in which a model usually says what it did."""
    prose = _EDIT.sub("", _FENCE.sub("", _visible(reply))).strip()
    return "" if _CODE_LINE.match(prose) else prose.partition("\n")[0][:160]


def _visible(reply: str) -> str:
    """Without the thinking, and with the slips that small models make in fences and markers put right."""
    text = _FENCE_AFTER_PROSE.sub(r"\1\n\2", _after_thinking(reply))
    return _ANY_START.sub("<<<<<<< SEARCH", text) if ">>>>> REPLACE" in text else text


def _after_thinking(reply: str) -> str:
    """Some chat templates put the opening tag in the prompt. A closing one in a sentence or in code is just text."""
    text = reply.replace("\r\n", "\n")
    if thinking := _THINKING.match(text):
        return text[thinking.end() :]
    tag = _THINKING_TAG.search(text)
    if not (tag and tag[1]):
        return text
    before, after = text[tag.start() - 1 : tag.start()], text[tag.end() : tag.end() + 1]
    is_mentioned = before == after and before in (" ", '"', "'", "`") and not text[tag.end() :].startswith("```")
    stands_apart = before in ("", "\n") or text[: tag.start()].endswith("```")
    is_fenced = any(fence.start() < tag.start() < fence.end() for fence in _FENCE.finditer(text))
    return text if is_mentioned or (is_fenced and not stands_apart) else text[tag.end() :]


def _unindented(code: str, margin: str) -> str:
    """A fence inside a list item is indented, and its code with it."""
    return "\n".join(line.removeprefix(margin) for line in code.split("\n"))


def _edited(parent: str, reply: str) -> str:
    edits = _EDIT.findall(reply)
    if len(edits) != len(_EDIT_START.findall(reply)):
        raise Unusable("An edit lacks its ======= or >>>>>>> REPLACE line, so none was applied.")
    lines = parent.split("\n")
    for old, new in edits:
        wanted = [line.rstrip() for line in old.split("\n")[:-1]]
        if not any(wanted):
            raise Unusable("An edit's SEARCH text is empty, so none was applied.")
        bare = [line.rstrip() for line in lines]
        starts = [index for index in range(len(lines)) if bare[index : index + len(wanted)] == wanted]
        if len(starts) != 1:
            trouble = (
                f"matches {len(starts)} places; include more lines"
                if starts
                else "is not in the code; copy whole lines exactly"
            )
            raise Unusable(f"The edit failed: the SEARCH text `{next(filter(None, wanted)).strip()}` {trouble}.")
        lines[starts[0] : starts[0] + len(wanted)] = new.split("\n")[:-1]
    return "\n".join(lines)
