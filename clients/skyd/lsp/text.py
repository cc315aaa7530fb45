"""What an editor says of a search and its rewrites, as plain text."""

import difflib
import textwrap

from skyd._text import wording
from skyd.lsp import advice
from skyd.lsp.buffers import SearchAnchor
from skyd.lsp.sync import FasterCandidate, SearchSnapshot
from skyd_protocol.outline import Outline
from skyd_protocol.states import State

HALF_WIDTH = 44
"""The columns in one side of a side-by-side diff, in a window 1,280 pixels wide."""

_FILE_WIDTH = 100
_WHOLE = 10_000


def title(rewrite: FasterCandidate) -> str:
    return f"{rewrite.id} · {wording.verdict(rewrite.judgement)}"


def figures(found: SearchSnapshot) -> str:
    spend = found.summary.spend
    best = f"best {wording.verdict(found.ranked[0].judgement)}" if found.rewrites else "nothing faster"
    if found.running and not found.rewrites:
        best += " yet"
    return f"{wording.count(spend.iterations + found.summary.in_flight, 'attempt')} · {best} · {wording.cost(spend)}"


def status(mark: SearchAnchor) -> str:
    """It holds nothing that a model or a provider wrote, as editors read icons and links into a lens."""
    summary = mark.found.summary
    state = summary.state.value if summary.state.settled else "evolving" if summary.driven else "paused"
    if mark.found.withdrawal:
        return f"skyd: withdrawn, as code that it uses has changed · {state}"
    if summary.state is State.PARKED:
        state += f": {advice.short_cause(summary)}"
    stale = "stale · " if mark.stale else "stale on disk · " if summary.stale else ""
    return f"skyd: {stale}{state} · {figures(mark.found)}"


def account(found: SearchSnapshot, stale: bool = False) -> str:
    """How the search stands, in sentences."""
    summary, name = found.summary, found.summary.problem.name
    if found.withdrawal:
        return advice.remedy_first(advice.for_editor(found.withdrawal.reason))
    tried = ", ".join(f"{number} {verdict}" for verdict, number in found.tally.most_common())
    best = f"Best for {name}: {title(found.ranked[0])}." if found.rewrites else f"Nothing faster found for {name}."
    if summary.state is State.DONE and summary.spec.is_offline and not found.rewrites:
        best += " Set a model to try more: the offline rules know only common patterns."
    standing = found.notice if summary.driven else "The search is paused."
    if summary.state.settled:
        standing = f"The search is {summary.state}: {summary.reason.rstrip('.')}."
    if summary.state is State.PARKED:
        standing = advice.remedy_first(advice.for_editor(standing))
    said = [
        f"{name} has changed since this search started, so its candidates cannot be accepted." if stale else "",
        f"On disk, {summary.stale}." if summary.stale and not stale else "",
        *([standing, "Resume it when you are ready.", best] if found.resumable else [best, standing]),
        f"Verdicts: {tried}." if tried else "",
        f"Spent {wording.spent(summary.spend)}.",
    ]
    return " ".join(advice.for_editor(each) for each in said if each)


def evidence(found: SearchSnapshot, rewrite: FasterCandidate) -> list[tuple[str, str]]:
    rows = [(label, advice.for_editor(text)) for label, text in wording.evidence(rewrite.judgement)]
    leader = found.ranked[0]
    if (rewrite.judgement.speedup or 0) > (leader.judgement.speedup or 0):
        rows.append(("Note", f"It measured above {leader.id}, which leads, but not by more than the noise."))
    return rows


def diff(found: SearchSnapshot, rewrite: FasterCandidate, context: int = 1) -> list[str]:
    """Short, for a hover. It has no line numbers, which would be those of the stand-alone sources."""
    old, new = (each.removesuffix("\n").split("\n") for each in (found.baseline, rewrite.source))
    lines = list(difflib.unified_diff(old, new, n=context, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else wording.inert(line) for line in lines if context > 1 or line[1:].strip()]


def comments(found: SearchSnapshot, rewrite: FasterCandidate, width: int) -> str:
    """The evidence, to stand below code or a diff."""
    rows = [("Change", rewrite.summary)] * bool(rewrite.summary) + evidence(found, rewrite)
    wrapped = (
        textwrap.fill(
            wording.inert(" ".join(text.splitlines())),
            width,
            initial_indent=f"# {label:<10} ",
            subsequent_indent=f"# {'':<10} ",
        )
        for label, text in rows
    )
    return "".join(f"{each}\n" for each in wrapped)


def report(found: SearchSnapshot, rewrite: FasterCandidate) -> str:
    """The diff, then the evidence: a file that editors highlight."""
    lines = [f"--- {found.summary.problem.name}", f"+++ {title(rewrite)}", *diff(found, rewrite, _WHOLE)]
    return "\n".join([*lines, "", comments(found, rewrite, _FILE_WIDTH)])


def ghost(mark: SearchAnchor, rewrite: FasterCandidate) -> str:
    """The rewritten function, to stand below the original. Its label is last, as it can be taken word by word."""
    short, margin = mark.function.name.rpartition(".")[2], mark.function.margin
    namesakes = [each for each in Outline(rewrite.source).functions if each.name.rpartition(".")[2] == short]
    lines = [*namesakes[-1].text.split("\n")[:-1], f"# {title(rewrite)}: accepting it replaces {short}"]
    return "\n\n" + "\n".join(line and margin + line for line in lines)
