"""Turns the searches on a buffer into LSP's types. Everything here is computed from memory, without waiting."""

import re
from typing import Any

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from skyd._text.wording import inert
from skyd.lsp import text
from skyd.lsp.buffers import Buffer, SearchAnchor
from skyd.lsp.profiled import Profiled
from skyd.lsp.snapshot import FasterCandidate, SearchSnapshot
from skyd_protocol import rewrites
from skyd_protocol.outline import Function

ACTION_KIND = "refactor.rewrite.skyd"

_STARTING_STATUS = "skyd: finding inputs…"
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&$#|~]|(?<=www)\.|:(?=//)|@")
"""Matches each character that could start markup, or make a link of an address."""
_RUNNABLE = re.compile(r"^(if __name__ ==|[ \t]*(async )?def test_|[a-z_][\w.]*\()", re.MULTILINE)
"""Matches in a script, or in a file of tests."""


def lenses(buffer: Buffer, profiled: Profiled | None) -> list[lsp.CodeLens]:
    result = [_lens(0, command) for command in profiled.whole_commands(buffer)] if profiled else []
    for function, commands in _commands_by_function(buffer, profiled).items():
        result += [_lens(function.first, command) for command in commands]
    for search in buffer.orphaned_searches():
        result.append(_lens(buffer.line_for_orphan(search), _stop_orphan_command(buffer, search)))
    return result


def _lens(line: int, command: lsp.Command) -> lsp.CodeLens:
    position = lsp.Position(line, 0)
    return lsp.CodeLens(lsp.Range(position, position), command)


def code_actions(
    buffer: Buffer, profiled: Profiled | None, line: int, with_kind: bool
) -> list[lsp.CodeAction | lsp.Command]:
    """Offer every lens of the function on that line as an action, so that an editor without lenses lacks nothing.

    Unless the editor asked for a kind, the actions are bare commands, which every editor can read.
    """
    commands = _commands_at(buffer, profiled, line)
    commands += profiled.whole_commands(buffer) if profiled else []
    if _RUNNABLE.search(buffer.text.content):
        commands.append(lsp.Command("Profile", "skyd.profile", arguments=[{"uri": buffer.uri, "line": line}]))
    commands += [_stop_orphan_command(buffer, search) for search in buffer.orphaned_searches()]
    actions: list[lsp.CodeAction | lsp.Command] = []
    for command in commands:
        title = f"skyd: {command.title.removeprefix('skyd: ')}"
        prefixed = lsp.Command(title, command.command, arguments=command.arguments)
        actions.append(lsp.CodeAction(title, ACTION_KIND, command=prefixed) if with_kind else prefixed)
    return actions


def _commands_at(buffer: Buffer, profiled: Profiled | None, line: int) -> list[lsp.Command]:
    """Return the commands in the lenses of the function on that line, and one to evolve it if it is free for that."""
    function = buffer.text.outline.pick(None, line)
    if not function:
        return []
    commands = _commands_by_function(buffer, profiled).get(function, [])
    anchor = buffer.anchor_at(line)
    is_busy = anchor.search.running if anchor else function in buffer.starting_functions()
    offers_evolve = any(command.command == "skyd.evolve" for command in commands)
    if not is_busy and not offers_evolve:
        commands.append(_function_command(buffer, function, f"Evolve {function.name} into a faster version", "evolve"))
    return commands


def inlay_hints(buffer: Buffer, within: lsp.Range, codec: PositionCodec) -> list[lsp.InlayHint]:
    """Put the shown candidate's title at the end of each function's `def` line."""
    hints = []
    for anchor in buffer.anchors():
        line = anchor.function.header
        if anchor.shown and within.start.line <= line <= within.end.line:
            label = text.title(anchor.shown) + _stale_suffix(anchor)
            hints.append(lsp.InlayHint(_line_end(buffer, line, codec), label, padding_left=True))
    return hints


def hover(buffer: Buffer, line: int, markdown: bool) -> lsp.Hover | None:
    """Describe the search on a function's decorators and `def` line. In its body, hovers belong to the names there."""
    anchor = buffer.anchor_at(line)
    if not anchor or line > anchor.function.header:
        return None
    description = inert(text.describe_search(anchor.search, anchor.stale))
    if markdown:
        paragraphs = _candidate_markdown(anchor, anchor.shown) if anchor.shown else []
        paragraphs.append(_escape_markdown(description))
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(paragraphs)))
    if anchor.shown:
        description = f"{text.preview(anchor.search, anchor.shown)}\n{description}"
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, description))


def _candidate_markdown(anchor: SearchAnchor, candidate: FasterCandidate) -> list[str]:
    """Return a hover's paragraphs on a candidate: its title, what it changed, its diff and its evidence."""
    diff = "\n".join(text.short_diff(anchor.search, candidate))
    # The fence is longer than any run of backticks in the code, so that the code cannot close it.
    longest_run = max((len(run) for run in re.findall("`+", diff)), default=0)
    fence = "`" * max(3, longest_run + 1)
    bullets = [f"- **{label}** {_escape_markdown(row)}" for label, row in text.evidence(anchor.search, candidate)]
    return [
        f"**{text.title(candidate)}**{_stale_suffix(anchor)}",
        _escape_markdown(candidate.summary),
        f"{fence}diff\n{diff}\n{fence}",
        "\n".join(bullets),
    ]


def inline_completions(
    buffer: Buffer, line: int, invoked: bool, codec: PositionCodec
) -> list[lsp.InlineCompletionItem]:
    """Offer the candidates as ghost text: on the function's last line, or anywhere in it if the user `invoked` that.

    Ghost text can only add, so a candidate shows below the function. Its command then puts it in the function's place.
    """
    anchor = buffer.anchor_at(line)
    if not anchor or not anchor.shown or anchor.stale:
        return []
    if not invoked and line != anchor.function.last:
        return []

    end = _line_end(buffer, anchor.function.last, codec)
    others = [candidate for candidate in anchor.search.ranked if candidate != anchor.shown]
    items = []
    for candidate in [anchor.shown, *others]:
        ghost_text = text.ghost_text(anchor, candidate)
        accept = _search_command(
            buffer, anchor.ref, f"Accept {candidate.id}", "accept", candidateId=candidate.id, ghost=ghost_text
        )
        items.append(lsp.InlineCompletionItem(ghost_text, range=lsp.Range(end, end), command=accept))
    return items


def state(buffer: Buffer) -> dict[str, Any]:
    """Return all that is shown in a buffer, in the form in which skyd's own extensions are sent it."""
    starting = [
        {"name": function.name, "last": function.last, "status": _STARTING_STATUS}
        for function in buffer.starting_functions()
    ]
    orphans = [
        {
            "ref": search.ref,
            "line": buffer.line_for_orphan(search),
            "status": f"skyd: still evolving {_describe_orphan(search)}",
        }
        for search in buffer.orphaned_searches()
    ]
    searches = [_search_state(anchor) for anchor in buffer.anchors()]
    return {"uri": buffer.uri, "searches": searches, "preparing": starting, "unseen": orphans}


def _search_state(anchor: SearchAnchor) -> dict[str, Any]:
    search, shown = anchor.search, anchor.shown
    return {
        "ref": anchor.ref,
        "name": anchor.function.name,
        "first": anchor.function.first,
        "last": anchor.function.last,
        "status": text.status_line(anchor),
        "running": search.running,
        "resumable": search.resumable and not anchor.needs_new_search,
        "stale": anchor.stale,
        "shown": shown.id if shown else None,
        "diff": text.short_diff(search, shown) if shown else [],
        "candidates": [_candidate_state(search, candidate) for candidate in search.ranked],
    }


def _candidate_state(search: SearchSnapshot, candidate: FasterCandidate) -> dict[str, Any]:
    original, source = rewrites.to_compare(search.baseline_source, candidate.source)
    return {
        "id": candidate.id,
        "title": text.title(candidate),
        "summary": inert(candidate.summary),
        "original": original,
        "source": source,
        "evidence": text.evidence_comments(search, candidate, text.SIDE_BY_SIDE_WIDTH),
    }


def _commands_by_function(buffer: Buffer, profiled: Profiled | None) -> dict[Function, list[lsp.Command]]:
    commands = {function: [command] for function, command in profiled.hot_commands(buffer).items()} if profiled else {}
    commands |= {anchor.function: _anchor_commands(buffer, anchor) for anchor in buffer.anchors()}
    for function in buffer.starting_functions():
        commands[function] = [
            _function_command(buffer, function, "Stop", "stop"),
            _function_command(buffer, function, _STARTING_STATUS, "status"),
        ]
    return commands


def _anchor_commands(buffer: Buffer, anchor: SearchAnchor) -> list[lsp.Command]:
    """Return a search's commands, in the order of their lenses.

    The status comes last, so that the others do not move under the pointer as its figures change.
    """
    search, shown = anchor.search, anchor.shown
    commands = []

    def add(title: str, name: str, **extra: str) -> None:
        commands.append(_search_command(buffer, anchor.ref, title, name, **extra))

    if shown:
        if anchor.stale:
            add(f"{text.title(shown)} (stale)", "preview", candidateId=shown.id)
        else:
            add(f"Accept {text.title(shown)}", "accept", candidateId=shown.id)
            add("Preview", "preview", candidateId=shown.id)
        if len(search.candidates) > 1:
            add(f"Next ({search.ranked.index(shown) + 1} of {len(search.candidates)})", "next")
    if anchor.needs_new_search:
        commands.append(_function_command(buffer, anchor.function, "Evolve again", "evolve"))
    elif search.resumable:
        add("Resume", "resume")
    if search.running:
        add("Stop", "stop")
    add("Dismiss", "dismiss")
    add(text.status_line(anchor), "status")
    return commands


def _search_command(buffer: Buffer, ref: str, title: str, name: str, **extra: str) -> lsp.Command:
    """Return the command `skyd.<name>` on a search. `extra` holds further fields of its argument."""
    return lsp.Command(title, f"skyd.{name}", arguments=[{"uri": buffer.uri, "ref": ref, **extra}])


def _function_command(buffer: Buffer, function: Function, title: str, name: str) -> lsp.Command:
    """Return the command `skyd.<name>` on a function."""
    argument = {"uri": buffer.uri, "name": function.name, "line": function.header}
    return lsp.Command(title, f"skyd.{name}", arguments=[argument])


def _stop_orphan_command(buffer: Buffer, search: SearchSnapshot) -> lsp.Command:
    return _search_command(buffer, search.ref, f"Stop the search on {_describe_orphan(search)}", "stop")


def _describe_orphan(search: SearchSnapshot) -> str:
    return f"{search.function_name}, which was renamed or removed"


def _stale_suffix(anchor: SearchAnchor) -> str:
    return " (stale)" if anchor.stale else ""


def _line_end(buffer: Buffer, line: int, codec: PositionCodec) -> lsp.Position:
    return lsp.Position(line, codec.client_num_units(buffer.text.outline.lines[line]))


def _escape_markdown(raw: str) -> str:
    """Return Markdown that shows the text as it is, on one line."""
    one_line = " ".join(inert(raw).split())
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line)
