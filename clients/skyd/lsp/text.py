"""Words what an editor shows of a search and its candidates, as plain text."""

import difflib
import textwrap

from skyd._text import wording
from skyd._text.evidence import evidence_rows
from skyd.lsp import fixes
from skyd.lsp.buffers import SearchAnchor
from skyd.lsp.snapshot import FasterCandidate, SearchSnapshot
from skyd_protocol import rewrites
from skyd_protocol.fixes import Explanation
from skyd_protocol.outline import Outline
from skyd_protocol.records import Summary
from skyd_protocol.states import State, StopReason

SIDE_BY_SIDE_WIDTH = 44
"""The columns in one side of a side-by-side diff, in a window 1,280 pixels wide."""

_PREVIEW_WIDTH = 100
_LABEL_WIDTH = 10
_ALL_CONTEXT_LINES = 10_000
_DIFF_HEADER_LINES = 3
"""The two file names, and the line numbers of the first hunk."""


def title(candidate: FasterCandidate) -> str:
    return f"{candidate.id} · {wording.verdict(candidate.judgement)}"


def progress_line(search: SearchSnapshot) -> str:
    """Return the number of attempts, the best result and the cost so far."""
    spend = search.summary.spend
    attempts = wording.count(spend.iterations + search.summary.in_flight, "attempt")
    if search.candidates:
        best = f"best {wording.verdict(search.ranked[0].judgement)}"
    elif search.running:
        best = "nothing faster yet"
    else:
        best = "nothing faster"
    return f"{attempts} · {best} · {wording.cost(spend)}"


def status_line(anchor: SearchAnchor) -> str:
    """Return the title of a search's status lens.

    It holds nothing that a model or a provider wrote, since editors read icons and links into a lens.
    """
    summary = anchor.search.summary
    state = _state_word(summary)
    if anchor.search.withdrawal:
        return f"skyd: withdrawn, as code that it uses has changed · {state}"
    if summary.state is State.PARKED:
        state += f": {_why_parked(summary)}"
    if anchor.stale:
        state = f"stale · {state}"
    elif summary.stale:
        state = f"stale on disk · {state}"
    return f"skyd: {state} · {progress_line(anchor.search)}"


def _why_parked(summary: Summary) -> str:
    """Say in a few words why a search has parked."""
    if summary.stop_reason is StopReason.COST_LIMIT:
        return "the cost cap is reached"
    if summary.stop_reason is StopReason.UNUSABLE_REPLIES:
        return "no usable replies"
    if summary.explanation and summary.explanation.headline:
        return summary.explanation.headline
    return "click for the cause"


def _state_word(summary: Summary) -> str:
    if summary.state.settled:
        return summary.state.value
    return "evolving" if summary.driven else "paused"


def describe_search(search: SearchSnapshot, stale: bool = False) -> str:
    """Say in sentences how a search stands. `stale` says that its function has been edited in the buffer."""
    if search.withdrawal:
        return search.withdrawal.reason

    sentences = []
    if stale:
        name = search.function_name
        sentences.append(f"{name} has changed since this search started, so its candidates cannot be accepted.")
    elif search.summary.stale:
        sentences.append(f"On disk, {search.summary.stale}.")

    if search.resumable:
        sentences += [_describe_state(search), "Resume it when you are ready.", _describe_best(search)]
    else:
        sentences += [_describe_best(search), _describe_state(search)]

    if search.verdicts:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in search.verdict_counts.most_common())
        sentences.append(f"Verdicts: {counts}.")
    sentences.append(f"Spent {wording.spent(search.summary.spend)}.")
    return " ".join(sentence for sentence in sentences if sentence)


def _describe_best(search: SearchSnapshot) -> str:
    if search.candidates:
        return f"Best for {search.function_name}: {title(search.ranked[0])}."
    text = f"Nothing faster found for {search.function_name}."
    if search.summary.state is State.DONE and search.summary.spec.is_offline:
        text += " Set a model to try more: the offline rules know only common patterns."
    return text


def _describe_state(search: SearchSnapshot) -> str:
    """Say why the search is not at work. If it is, return the daemon's notice, which may be empty."""
    summary = search.summary
    if not summary.state.settled:
        return search.notice if summary.driven else "The search is paused."
    explanation = summary.explanation or Explanation(summary.reason)
    cause = f"The search is {summary.state}: {explanation.cause.rstrip('.')}."
    return fixes.fix_first(Explanation(cause, explanation.fix))


def evidence(search: SearchSnapshot, candidate: FasterCandidate) -> list[tuple[str, str]]:
    """Return the evidence for a candidate's verdict, as labels and texts."""
    rows = evidence_rows(candidate.judgement)
    leader = search.ranked[0]
    if candidate.speedup > leader.speedup:
        rows.append(("Note", f"It measured above {leader.id}, which leads, but not by more than the noise."))
    return rows


def evidence_comments(search: SearchSnapshot, candidate: FasterCandidate, width: int) -> str:
    """Return the evidence as Python comments, to stand below code or a diff."""
    rows = evidence(search, candidate)
    if candidate.summary:
        rows.insert(0, ("Change", candidate.summary))
    comments = []
    for label, text in rows:
        comment = textwrap.fill(
            wording.inert(" ".join(text.splitlines())),
            width,
            initial_indent=f"# {label:<{_LABEL_WIDTH}} ",
            subsequent_indent=f"# {'':<{_LABEL_WIDTH}} ",
        )
        comments.append(f"{comment}\n")
    return "".join(comments)


def short_diff(search: SearchSnapshot, candidate: FasterCandidate) -> list[str]:
    """Return a diff that fits a hover: it has one line of context, and no blank lines."""
    return _diff(search, candidate, context_lines=1, keep_blank_lines=False)


def preview(search: SearchSnapshot, candidate: FasterCandidate) -> str:
    """Return the whole diff and then the evidence, as the text of a file that editors highlight."""
    lines = [
        f"--- {search.function_name}",
        f"+++ {title(candidate)}",
        *_diff(search, candidate, context_lines=_ALL_CONTEXT_LINES, keep_blank_lines=True),
        "",
        evidence_comments(search, candidate, _PREVIEW_WIDTH),
    ]
    return "\n".join(lines)


def _diff(search: SearchSnapshot, candidate: FasterCandidate, context_lines: int, keep_blank_lines: bool) -> list[str]:
    """Return a diff without line numbers, which would be those of the stand-alone sources and not of the file."""
    sides = rewrites.to_compare(search.baseline_source, candidate.source)
    old_lines, new_lines = (side.removesuffix("\n").split("\n") for side in sides)
    unified = list(difflib.unified_diff(old_lines, new_lines, n=context_lines, lineterm=""))
    lines = []
    for line in unified[_DIFF_HEADER_LINES:]:
        if line.startswith("@@"):
            lines.append(" …")
        elif keep_blank_lines or line[1:].strip():
            lines.append(wording.inert(line))
    return lines


def ghost_text(anchor: SearchAnchor, candidate: FasterCandidate) -> str:
    """Return the rewritten function, to stand below the original.

    The comment that labels it comes last, since the user can take ghost text word by word.
    """
    name = _unqualified(anchor.function.name)
    definitions = [
        function
        for function in Outline(rewrites.split(candidate.source)[0]).functions
        if _unqualified(function.name) == name
    ]
    lines = definitions[-1].text.removesuffix("\n").split("\n")
    lines.append(f"# {title(candidate)}: accepting it replaces {name}")
    margin = anchor.function.margin
    indented = [margin + line if line else "" for line in lines]
    return "\n\n" + "\n".join(indented)


def _unqualified(name: str) -> str:
    return name.rpartition(".")[2]
