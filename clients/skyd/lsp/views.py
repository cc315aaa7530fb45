"""Turns the searches on a buffer into LSP's types. Nothing here waits for anything."""

import re
from collections.abc import Iterator
from typing import Any

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from skyd._text.wording import inert
from skyd.lsp import text as wording
from skyd.lsp.buffers import Buffer, SearchAnchor
from skyd.lsp.sync import SearchSnapshot
from skyd_protocol.outline import Function

ACTION_KIND = "refactor.rewrite.skyd"

_PREPARING = "skyd: finding inputs…"
_MARKUP = re.compile(r"[\\`*_\[\]<>&$#|~]|(?<=www)\.|:(?=//)|@")


def lenses(buffer: Buffer) -> list[lsp.CodeLens]:
    placed = [(function.first, each) for function, commands in _commands(buffer).items() for each in commands]
    placed += [(buffer.line_near(found), _stop_unseen(buffer, found)) for found in buffer.unseen()]
    return [lsp.CodeLens(lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0)), each) for line, each in placed]


def actions(buffer: Buffer, line: int, with_kind: bool) -> list[lsp.CodeAction | lsp.Command]:
    """Every lens of the function on that line, so that an editor without lenses lacks nothing.

    Unless a kind was asked for they are bare commands, which every client can read.
    """
    commands = []
    if function := buffer.text.outline.pick(None, line):
        commands = _commands(buffer).get(function, [])
        mark = buffer.mark_at(line)
        is_busy = mark.found.running if mark else bool(commands)
        if not (is_busy or any(each.command == "skyd.evolve" for each in commands)):
            commands.append(_evolve(buffer, function, f"Evolve {function.name} into a faster version"))
    commands += [_stop_unseen(buffer, found) for found in buffer.unseen()]
    named = [
        lsp.Command(f"skyd: {each.title.removeprefix('skyd: ')}", each.command, arguments=each.arguments)
        for each in commands
    ]
    return [lsp.CodeAction(each.title, ACTION_KIND, command=each) if with_kind else each for each in named]


def hints(buffer: Buffer, within: lsp.Range, codec: PositionCodec) -> list[lsp.InlayHint]:
    return [
        lsp.InlayHint(
            _end_of(buffer, mark.function.header, codec),
            wording.title(mark.shown) + " (stale)" * mark.stale,
            padding_left=True,
        )
        for mark in buffer.marks()
        if mark.shown and within.start.line <= mark.function.header <= within.end.line
    ]


def hover(buffer: Buffer, line: int, markdown: bool) -> lsp.Hover | None:
    """On the function's first lines only: in its body, hovers belong to the names there."""
    if not (mark := buffer.mark_at(line)) or line > mark.function.header:
        return None
    account, shown = inert(wording.account(mark.found, mark.stale)), mark.shown
    if not markdown:
        text = f"{wording.report(mark.found, shown)}\n{account}" if shown else account
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text))
    parts = []
    if shown:
        diff = "\n".join(wording.diff(mark.found, shown))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", diff))])
        parts += [
            f"**{wording.title(shown)}**{' (stale)' * mark.stale}\n\n{_literal(shown.summary)}",
            f"{fence}diff\n{diff}\n{fence}",
            "\n".join(f"- **{label}** {_literal(text)}" for label, text in wording.evidence(mark.found, shown)),
        ]
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join([*parts, _literal(account)])))


def ghosts(buffer: Buffer, line: int, invoked: bool, codec: PositionCodec) -> list[lsp.InlineCompletionItem]:
    """Ghost text can only add, so a rewrite shows below the function; its command then puts it in its place."""
    mark = buffer.mark_at(line)
    if not (mark and mark.shown) or mark.stale or not (invoked or line == mark.function.last):
        return []
    end = _end_of(buffer, mark.function.last, codec)
    items = []
    for rewrite in sorted(mark.found.ranked, key=lambda each: each != mark.shown):
        ghost = wording.ghost(mark, rewrite)
        target = {"uri": buffer.uri, "ref": mark.ref, "candidateId": rewrite.id, "ghost": ghost}
        items.append(
            lsp.InlineCompletionItem(
                ghost,
                range=lsp.Range(end, end),
                command=lsp.Command(f"Accept {rewrite.id}", "skyd.accept", arguments=[target]),
            )
        )
    return items


def state(buffer: Buffer) -> dict[str, Any]:
    """All that is shown in a buffer, for the editors' own extensions."""
    searches = [
        {
            "ref": mark.ref,
            "name": mark.function.name,
            "first": mark.function.first,
            "last": mark.function.last,
            "status": wording.status(mark),
            "running": mark.found.running,
            "resumable": mark.found.resumable and not mark.is_outdated,
            "stale": mark.stale,
            "original": mark.found.baseline,
            "shown": mark.shown and mark.shown.id,
            "diff": wording.diff(mark.found, mark.shown) if mark.shown else [],
            "candidates": [
                {
                    "id": each.id,
                    "title": wording.title(each),
                    "summary": inert(each.summary),
                    "source": each.source,
                    "evidence": wording.comments(mark.found, each, wording.HALF_WIDTH),
                }
                for each in mark.found.ranked
            ],
        }
        for mark in buffer.marks()
    ]
    preparing = [{"name": each.name, "last": each.last, "status": _PREPARING} for each in buffer.preparing()]
    unseen = [
        {"ref": each.summary.ref, "line": buffer.line_near(each), "status": f"skyd: still evolving {_lost(each)}"}
        for each in buffer.unseen()
    ]
    return {"uri": buffer.uri, "searches": searches, "preparing": preparing, "unseen": unseen}


def _commands(buffer: Buffer) -> dict[Function, list[lsp.Command]]:
    commands = {mark.function: list(_offers(buffer, mark)) for mark in buffer.marks()}
    for function in buffer.preparing():
        target = [{"uri": buffer.uri, "name": function.name, "line": function.header}]
        commands[function] = [
            lsp.Command("Stop", "skyd.stop", arguments=target),
            lsp.Command(_PREPARING, "skyd.status", arguments=target),
        ]
    return commands


def _offers(buffer: Buffer, mark: SearchAnchor) -> Iterator[lsp.Command]:
    """The figures come last, so that the rest do not move under the pointer as they change."""
    found, shown = mark.found, mark.shown

    def command(title: str, name: str, **more: str) -> lsp.Command:
        return lsp.Command(title, f"skyd.{name}", arguments=[{"uri": buffer.uri, "ref": mark.ref, **more}])

    if shown and mark.stale:
        yield command(f"{wording.title(shown)} (stale)", "preview", candidateId=shown.id)
    elif shown:
        yield command(f"Accept {wording.title(shown)}", "accept", candidateId=shown.id)
        yield command("Preview", "preview", candidateId=shown.id)
    if shown and len(found.rewrites) > 1:
        yield command(f"Next ({found.ranked.index(shown) + 1} of {len(found.rewrites)})", "next")
    if mark.is_outdated:
        yield _evolve(buffer, mark.function, "Evolve again")
    elif found.resumable:
        yield command("Resume", "resume")
    if found.running:
        yield command("Stop", "stop")
    yield command("Dismiss", "dismiss")
    yield command(wording.status(mark), "status")


def _stop_unseen(buffer: Buffer, found: SearchSnapshot) -> lsp.Command:
    target = {"uri": buffer.uri, "ref": found.summary.ref}
    return lsp.Command(f"Stop the search on {_lost(found)}", "skyd.stop", arguments=[target])


def _lost(found: SearchSnapshot) -> str:
    return f"{found.summary.problem.name}, which was renamed or removed"


def _evolve(buffer: Buffer, function: Function, title: str) -> lsp.Command:
    target = {"uri": buffer.uri, "name": function.name, "line": function.header}
    return lsp.Command(title, "skyd.evolve", arguments=[target])


def _end_of(buffer: Buffer, line: int, codec: PositionCodec) -> lsp.Position:
    return lsp.Position(line, codec.client_num_units(buffer.text.outline.lines[line]))


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(inert(text).split()))
