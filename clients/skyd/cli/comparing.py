"""`skyd compare`, which sets searches beside each other, and `skyd rescore`, which sets old scores beside new."""

from pathlib import Path
from typing import Annotated

import typer

from skyd import _controls
from skyd._text import wording
from skyd.cli import follow, options, terminal
from skyd.client import Client
from skyd.reporting import comparisons, ranks
from skyd_protocol.comparisons import Comparison
from skyd_protocol.errors import InvalidParams
from skyd_protocol.records import Summary
from skyd_protocol.states import State

_MOST_MOVES = 15


def compare(
    refs: Annotated[list[str], typer.Argument(metavar="REF...", help="A prefix stands for every search that has it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.html", help="Also draw their curves.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare searches by their best score, and by what they spent on it."""
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise InvalidParams(f"{output} must end in .html. For JSON, give --json.")
    with Client() as client:
        result = client.compare(tuple(refs))
    if as_json:
        terminal.print_json(result)
    else:
        print_comparison(result)
    if output:
        from skyd.reporting import pages  # slow to import

        terminal.write_file(output, pages.comparison(result))


def print_comparison(result: Comparison) -> None:
    heading, *rows = comparisons.table(result)
    terminal.print_table([[cell.upper() for cell in heading], *rows])
    for sentence in comparisons.findings(result):
        terminal.print_out(f"\n{sentence}")


def rescore(ref: options.Ref, detach: options.Detach = False, as_json: options.Json = False) -> None:
    """Score a search's candidates under its evaluator as that is now, as a new search. No model is asked."""
    with Client() as client:
        with follow.preparing("Scoring the baseline"):
            earlier = client.open_search(ref)
            summary = _controls.rescore(client, earlier)
        summary = client.finish(summary.ref, wait=False)
        terminal.print_err(f"Rescoring {wording.count(summary.candidates, 'candidate')}: {summary.ref}", bold=True)
        if detach or as_json:
            follow.follow_to_result(client, summary, detach=detach, as_json=as_json)
            return
        summary = follow.until_settled(client, summary)
        _print_moves(client, summary, earlier)
    terminal.print_out(f"\n{wording.standing(summary)}")
    terminal.print_out(f"To search on from there:  skyd resume {wording.short_ref(summary)} --iterations 20")
    if summary.state in (State.PARKED, State.FAILED):
        raise typer.Exit(1)


def _print_moves(client: Client, summary: Summary, earlier: Summary) -> None:
    (earlier_first,) = client.candidates(earlier.ref, limit=1)
    moves = ranks.moves(client.all_candidates(summary.ref), earlier_first, summary.problem)
    terminal.print_err("")
    if not moves:
        terminal.print_out("No rank has changed.")
        return
    terminal.print_table([("ID", "RANK WAS", "IS", "SCORE WAS", "IS"), *map(ranks.cells, moves[:_MOST_MOVES])])
    if len(moves) > _MOST_MOVES:
        terminal.print_out(f"And {len(moves) - _MOST_MOVES:,} more, which ranked lower or moved less.")
