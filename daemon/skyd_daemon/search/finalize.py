"""What a search that is done does last: it runs its finalists on the holdout split, and leaves its lessons."""

from collections import Counter

from skyd_daemon.problems.base import OpenProblem
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.strategies.population import Population
from skyd_protocol import events
from skyd_protocol.records import ProblemInfo, hash_of

_LINES = 3
_LONGEST_LINE = 200


async def score_holdouts(event_log: EventLog, problem: OpenProblem) -> None:
    for each in event_log.ledger.holdouts.due():
        program = await problem.restore(await event_log.journal.text(each.source or ""), each.parameters, each.params)
        result = (await problem.evaluate(program, holdout=True)).evaluation
        await event_log.commit(events.HoldoutScored(each.candidate_id, each.params, result.score, result.error))


async def leave_lessons(event_log: EventLog, problem: OpenProblem) -> None:
    """From the population alone, since lessons go into prompts: the winner is the best, not the selected."""
    population = event_log.ledger.population
    if (best := population.best) and best.source:
        card = _card(population, problem.info)
        await event_log.commit(events.Learned(problem.scope, hash_of(card), best.source), texts=[card])


def _card(population: Population, info: ProblemInfo) -> str:
    made = [each for each in population.candidates.values() if each.attempt]
    rises = {rise.candidate_id: rise.score for rise in population.history}
    leaders = [each for each in made if each.candidate_id in rises]
    gains = Counter(each.operator for each in leaders)
    failures = Counter(" ".join(each.error.split()) for each in made if each.error and each.trials)
    tries = Counter(each.operator for each in made)
    first, last = population.history[0].score, population.history[-1].score
    lines = [
        f"An earlier search took {info.metric} from {first:.6g} to {last:.6g}.",
        *(f"- Worked ({rises[e.candidate_id]:.6g}): {e.summary or e.operator}" for e in leaders[-_LINES:]),
        *(f"- Failed ({count}×): {error}" for error, count in failures.most_common(_LINES)),
        *(f"- {operator}: {gains[operator]} of {count} took the lead" for operator, count in tries.items()),
    ]
    return "\n".join(line[:_LONGEST_LINE] for line in lines)
