"""Starts a search with the candidates of an earlier one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.errors import Unusable
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import OpenProblem, ReplyCode, StartingPoint
from skyd_daemon.problems.files import changed_files
from skyd_daemon.search.attempt.attempt import candidate_id, candidate_written
from skyd_daemon.search.state.event_log import EventLog
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Candidate, Evaluation, Inherited, Operator, hash_of
from skyd_protocol.specs import AnyProgramSpec, Budget, Host, ProblemSpec, SearchSpec


@dataclass
class Inheritance:
    """The events that record the candidates, and the texts that those name."""

    history: list[events.Event] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    unscored: int = 0

    def budget_for(self, spec: SearchSpec) -> Budget:
        """Scoring them again takes nothing from what the user has given the search."""
        budget = spec.budget
        if spec.origin and spec.origin.only_rescores:
            if not self.unscored:
                raise Refused(f"{spec.origin.ref} has no candidate but what it was given. `skyd check` scores that.")
            return Budget(evaluations=self.unscored, tokens=budget.tokens, cost_usd=budget.cost_usd)
        evaluations, iterations = (limit and limit + self.unscored for limit in (budget.evaluations, budget.iterations))
        return replace(budget, evaluations=evaluations, iterations=iterations)


async def with_seed_of(earlier: EventLog, definition: ProblemSpec) -> ProblemSpec:
    """Return the new search's problem. Unless it has a seed of its own, it takes the earlier one's."""
    old = await earlier.definition()
    if not (isinstance(old, AnyProgramSpec) and isinstance(definition, AnyProgramSpec)):
        raise InvalidParams("Only a search for a program can start from another, or be rescored.")
    if definition.seed is None and definition.seed_folder is None:
        return replace(definition, seed=old.seed, seed_folder=old.seed_folder, suffix=old.suffix, language=old.language)
    if bool(definition.seed_folder) != bool(old.seed_folder):
        raise InvalidParams("Only one of the two searches has a folder as its seed. Leave the seed out.")
    return definition


async def inherit(
    earlier: EventLog, problem: OpenProblem, starting_points: Sequence[StartingPoint], rescores: bool
) -> Inheritance:
    """The new search's `starting_points` stand for the earlier ones that they equal."""
    given = [hash_of(point.code.source) if point.code else None for point in starting_points]
    data_read = {path for point in starting_points for path in point.scored.evaluation.files}
    has_new_data = not data_read <= earlier.ledger.data_files.keys()
    keeps_scores = not (rescores or has_new_data) and await _has_same_evaluator(earlier, problem)
    found, count = Inheritance(), len(given)
    data_files = earlier.ledger.data_files  # the kept scores depend on them; the first one records that
    new_ids: dict[str | None, str | None] = {None: None}
    for old in list(earlier.ledger.population.candidates.values()):
        parent_id = new_ids[old.candidate_id] = new_ids.get(old.parent_id)  # one that is left out hands its children on
        if old.source in given and old.operator.is_starting_point:
            new_ids[old.candidate_id] = candidate_id(given.index(old.source))
            continue
        if old.source is None:
            continue
        source = await earlier.journal.text(old.source)
        try:
            code = await problem.admit(ReplyCode([source], parameters=parameters.inherited(old.parameters, old.params)))
        except Unusable as error:
            found.history.append(events.Notice(f"{old.candidate_id} is left out. {error}"))
            continue

        name = new_ids[old.candidate_id] = candidate_id(max(count, 1))  # the first id is kept for a baseline
        count = max(count, 1) + 1
        operator = Operator.INJECT if old.operator.is_starting_point else old.operator
        inherited = Inherited(old.candidate_id, operator, parent_id, old.val_score, old.model)
        found.history.append(replace(candidate_written(0, name, code, old.summary), inherited=inherited))
        found.texts.append(code.source)
        if keeps_scores and old.trials:
            found.history.append(events.CandidateScored(name, replace(_evaluation_of(old), files=data_files)))
            data_files = {}
            found.texts += [await earlier.journal.text(old.artifacts)] if old.artifacts else []
        else:
            found.unscored += 1
    return found


async def _has_same_evaluator(earlier: EventLog, problem: OpenProblem) -> bool:
    def scoring_part(spec: ProblemSpec) -> object:
        assert isinstance(spec, AnyProgramSpec)
        return replace(spec, seed=None, slots=None, host=Host(python=spec.host.python))

    ledger = earlier.ledger
    if scoring_part(await earlier.definition()) != scoring_part(problem.definition) or problem.info.called_back:
        return False
    if ledger.started.problem.passed or problem.info.passed:  # their values are not kept, so they may have changed
        return False
    has_same_code = ledger.started.problem.files == problem.info.files
    return has_same_code and not await asyncio.to_thread(changed_files, ledger.data_files)


def _evaluation_of(old: Candidate) -> Evaluation:
    trial = next(trial for trial in old.trials if trial.val_score == old.val_score)
    return Evaluation(
        old.status,
        old.val_score,
        error=old.error,
        metrics=old.metrics,
        replicates=trial.replicates,
        artifacts=old.artifacts,
        seconds=trial.seconds,
    )
