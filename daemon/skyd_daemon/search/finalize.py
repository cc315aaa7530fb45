"""The last steps of a search that is done: running its finalists on the holdout split, and leaving lessons."""

from collections import Counter

from skyd_daemon.problems.base import OpenProblem
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.strategies.population import Population
from skyd_protocol import events
from skyd_protocol.records import ProblemInfo, hash_of

_MOST_LINES_OF_A_KIND = 3
_LONGEST_LINE = 200


async def score_holdouts(event_log: EventLog, problem: OpenProblem) -> None:
    for candidate in event_log.ledger.holdouts.due():
        source = await event_log.journal.text(candidate.source or "")
        code = await problem.restore(source, candidate.parameters, candidate.params)
        result = (await problem.evaluate(code, holdout=True)).evaluation
        await event_log.commit(
            events.HoldoutScored(candidate.candidate_id, candidate.params, result.score, result.error)
        )


async def leave_lessons(event_log: EventLog, problem: OpenProblem) -> None:
    """Record a card and a winner for later searches of the same problem.

    Lessons go into prompts, so holdout scores must not shape them. The winner is therefore the best, not the selected.
    """
    population = event_log.ledger.population
    best = population.best
    if best and best.source:
        card = _card(population, problem.info)
        await event_log.commit(events.Learned(problem.scope, hash_of(card), best.source), texts=[card])


def _card(population: Population, info: ProblemInfo) -> str:
    """Return a few lines on what took the lead, what failed most, and how often each operator gained."""
    first_score, last_score = population.history[0].score, population.history[-1].score
    lines = [f"An earlier search took {info.metric} from {first_score:.6g} to {last_score:.6g}."]

    written = [candidate for candidate in population.candidates.values() if candidate.attempt]
    leading_scores = {rise.candidate_id: rise.score for rise in population.history}
    leaders = [candidate for candidate in written if candidate.candidate_id in leading_scores]
    for leader in leaders[-_MOST_LINES_OF_A_KIND:]:
        lines.append(f"- Worked ({leading_scores[leader.candidate_id]:.6g}): {leader.summary or leader.operator}")

    errors = Counter(" ".join(candidate.error.split()) for candidate in written if candidate.error and candidate.trials)
    for error, count in errors.most_common(_MOST_LINES_OF_A_KIND):
        lines.append(f"- Failed ({count}×): {error}")

    gains = Counter(leader.operator for leader in leaders)
    for operator, tries in Counter(candidate.operator for candidate in written).items():
        lines.append(f"- {operator}: {gains[operator]} of {tries} took the lead")
    return "\n".join(line[:_LONGEST_LINE] for line in lines)
