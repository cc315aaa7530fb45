"""Decides how much of what is known about a function goes into a prompt. No definition is ever cut."""

import re
from collections import defaultdict
from collections.abc import Iterable

from skyd_daemon.agents.base import Task
from skyd_daemon.agents.gateway_api import ModelTerms
from skyd_daemon.agents.templating import Values, fence
from skyd_daemon.runner.messages.changes import Excerpt
from skyd_protocol import folders, rewrites
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import Budget

# In tokens.
SMALL_ROOM = 3000
"""With no more than this, a prompt has only the code that the function uses."""
AGENT_ROOM = 6000
"""A coding agent can read more by itself."""
_LARGEST_ROOM = 16_000
_LARGEST_SMALL_WINDOW = 16_384

_SHARE_OF_THE_WINDOW = 1 / 4
_SHARE_OF_A_CAP = 1 / 20
_LARGEST_SHARE_OF_A_SIDE_MATTER = 1 / 8
_BYTES_PER_TOKEN = 3
_MOST_LIBRARIES = 80
_MOST_NAMES_LEFT_OUT = 20
_BETWEEN_DEFINITIONS = re.compile(r"(?<=\n\n)(?=@|def |async def |class )")


def room_for(terms: ModelTerms, budget: Budget) -> int:
    """Return the tokens of code that a model's prompts may hold. One whose window is unknown counts as small.

    It goes by the whole of a cap and not by what is left, so that all prompts start alike.
    """
    window = terms.window or _LARGEST_SMALL_WINDOW
    small = min(SMALL_ROOM, int(window * _SHARE_OF_THE_WINDOW))
    if window <= _LARGEST_SMALL_WINDOW:
        return small
    limits = [_LARGEST_ROOM, window * _SHARE_OF_THE_WINDOW]
    if budget.tokens:
        limits.append(budget.tokens * _SHARE_OF_A_CAP)
    if budget.cost_usd and terms.price and terms.price.input:
        limits.append(budget.cost_usd * _SHARE_OF_A_CAP / terms.price.of(1, 0))
    return max(small, int(min(limits)))


def values(task: Task, room: int) -> Values:
    """Return the text for those of the templates' placeholders that tell of a function's surroundings."""
    known = task.prompt_context.briefing
    if known is None:
        return {}
    excerpts = known.surroundings.excerpts
    if room <= SMALL_ROOM:
        excerpts = [excerpt for excerpt in excerpts if excerpt.is_used]
    shown = _fitting(excerpts, room)
    names = {excerpt.name for excerpt in shown}
    left_out = [excerpt.name for excerpt in excerpts if excerpt.is_used and excerpt.name not in names]
    libraries = known.surroundings.libraries
    return {
        "path": known.file,
        "interpreter": known.interpreter,
        "python": known.surroundings.python,
        "libraries": some_of(libraries, _MOST_LIBRARIES) if libraries else None,
        "context": fence(_as_files(shown, known.file), "python"),
        "left_out": some_of(left_out, _MOST_NAMES_LEFT_OUT) if left_out else None,
        "callers": ", ".join(f"`{excerpt.name}`" for excerpt in shown if excerpt.is_caller),
        "editable": ", ".join(f"`{name}`" for name in task.prompt_context.editable if name in names),
        "calls": _as_list(known.calls),
        "examples": _as_list(known.examples),
        "tolerance": f"{known.tolerance:g}",
        "assumptions": _as_list(known.assumptions),
    }


def leading_definitions(code: str, room: int) -> str:
    """Return the parts of some code that fit into so many tokens."""
    kept = []
    for part in _BETWEEN_DEFINITIONS.split(code):
        if _tokens_in(part) <= room:
            kept.append(part)
            room -= _tokens_in(part)
    return "".join(kept)


def fitting_files(files: Iterable[tuple[str, str]], room: int) -> str:
    """Return as many of these files as fit into so many tokens, the shortest first."""
    kept = {}
    for name, text in sorted(files, key=lambda file: len(file[1])):
        if _tokens_in(text) <= room:
            kept[name] = text
            room -= _tokens_in(text)
    return folders.joined(kept)


def _fitting(excerpts: Iterable[Excerpt], room: int) -> list[Excerpt]:
    shown, left = [], room
    for excerpt in excerpts:
        most = left if excerpt.is_used else min(left, room * _LARGEST_SHARE_OF_A_SIDE_MATTER)
        if _tokens_in(excerpt.text) <= most:
            shown.append(excerpt)
            left -= _tokens_in(excerpt.text)
    return shown


def _as_files(excerpts: Iterable[Excerpt], own_file: str) -> str:
    """The function's own file has no heading, since a reply's function must come before any."""
    by_file: defaultdict[str, str] = defaultdict(str)
    previous_is_one_line = True
    for excerpt in sorted(excerpts, key=lambda excerpt: (excerpt.file, excerpt.line)):
        is_one_line = excerpt.text.count("\n") == 1 and not excerpt.text.rstrip().endswith(":")
        needs_gap = by_file[excerpt.file] and not (is_one_line and previous_is_one_line)
        by_file[excerpt.file] += f"\n{excerpt.text}" if needs_gap else excerpt.text
        previous_is_one_line = is_one_line
    own = by_file.pop(own_file, "")
    return rewrites.joined(own, [rewrites.Section(file, "", text) for file, text in by_file.items()]).lstrip("\n")


def _as_list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _tokens_in(text: str) -> int:
    return len(text.encode()) // _BYTES_PER_TOKEN + 1
