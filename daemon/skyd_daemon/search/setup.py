"""Gets a search ready to run, at its start or on resuming: opens the problem, hires the agent, recalls lessons."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from skyd_daemon.agents.base import Agent, Lessons
from skyd_daemon.agents.factory import create_agent, keys_of
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import OpenProblem, StartingPoint
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import MaskedProblem, masked_author
from skyd_daemon.problems.program import scoring
from skyd_daemon.search.attempt.attempt import candidate_id, written
from skyd_daemon.search.attempt.input_generator import GeneratorWriter
from skyd_daemon.search.attempt.tasks import text_of
from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.results import files
from skyd_daemon.search.state.ledger import Ledger
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_daemon.store.journal import Journal
from skyd_daemon.strategies import catalogue, metric_options
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused, SkydError
from skyd_protocol.records import Lesson, hash_of
from skyd_protocol.specs import Budget, Isolation, ProblemSpec, SearchSpec

_CARDS = 3
_LEARNING = "It is given the lessons of {}, and the latest winner. To compare runs, pass learning=False."
_FEW_EVALUATIONS = 3


@dataclass(frozen=True)
class NewSearch:
    """A new search's crew, its first events, and the texts that they name."""

    resources: SearchResources
    events: list[events.Event]
    texts: list[str]


async def open_search(
    definition: ProblemSpec, spec: SearchSpec, client: ClientLink, journal: Journal, machine: Machine
) -> NewSearch:
    caveats = catalogue.caveats(spec)
    if spec.budget == Budget():
        raise InvalidParams("A search needs a budget, such as a number of evaluations, or it would never end.")
    definition = kind_of(definition).for_search(spec)
    secrets = _secrets(definition, spec, client, machine)
    # The agent comes first, so that its process starts while the problem opens.
    agent = create_agent(spec, definition, machine, client.environment, secrets)
    generator_writer = GeneratorWriter(agent, spec.budget, client.tell) if isinstance(agent, ModelAgent) else None
    async with _opening(definition, spec, client, machine, secrets, generator_writer) as problem:
        starting_points = await problem.score_starting_points()
        scored = [
            each.scored.evaluation for each in starting_points if each.code and each.scored.evaluation.score is not None
        ]
        metric_options.check(spec, problem.info, scored[-1] if scored else None, problem.prompt_context.evaluator)
        sources = [each.code.source for each in starting_points if each.code]
        await agent.check(spec.budget, None if client.stepped else sources[-1] if sources else "")
        if spec.output_dir:
            await asyncio.to_thread(files.claim, spec.output_dir)
        learned = await journal.lessons(problem.scope, _CARDS) if spec.learning else []
        given = tuple([Lesson(each.ref, await journal.text(each.card)) for each in learned])
        text = msgspec.json.encode(problem.definition).decode()
        cards, reference = tuple(each.card for each in learned), learned[0].winner if learned else None
        started = events.Started(problem.info, spec, hash_of(text), cards, reference, given)
        resources = _resources(problem, agent, await _lessons(started, journal), client, machine)
    retirements = agent.retirements if isinstance(agent, ModelAgent) else []
    notices = [
        *retirements,
        *problem.prompt_context.notes,
        *caveats,
        *_warnings(spec, starting_points, problem.prompt_context.cluster_slots),
    ]
    notices += scoring.explained(scored[-1]) if scored else []
    notices += [_LEARNING.format(", ".join(each.ref for each in given))] if given else []
    pleas, texts = (generator_writer.events, [text, *generator_writer.texts]) if generator_writer else ([], [text])
    history = [started, *pleas, *starting_events(starting_points), *map(events.Notice, notices)]
    # The lessons are stored again, in case the search that left them has been removed meanwhile.
    lessons = filter(None, [*resources.lessons.cards, resources.lessons.reference])
    return NewSearch(
        resources,
        history,
        [*texts, *sources, *lessons, *(text for each in starting_points for text in each.scored.texts)],
    )


async def reopen(
    definition: ProblemSpec, ledger: Ledger, client: ClientLink, journal: Journal, machine: Machine
) -> SearchResources:
    """A function is judged against its code as it is now, but a program's scores must compare with the earlier ones."""
    started, spec = ledger.started, ledger.spec
    spec = replace(spec, cluster=client.cluster or spec.cluster, models=client.models or spec.models)
    if (part := "evaluator" if started.problem.called_back else spec.clients_part) and client.tie is None:
        raise Refused(f"The {part} of {started.ref} lived in its script. Start a new search, seeded with its best.")
    await kind_of(definition).require_comparable(started.problem.files | ledger.data_files)
    if client.uncontained:
        definition = kind_of(definition).without_sandbox()
    secrets = _secrets(definition, spec, client, machine)
    agent = create_agent(spec, definition, machine, client.environment, secrets)
    async with _opening(definition, spec, client, machine, secrets, None) as problem:
        await agent.check(spec.budget, None)
        return _resources(problem, agent, await _lessons(started, journal), client, machine)


def _resources(
    problem: MaskedProblem, agent: Agent, lessons: Lessons, client: ClientLink, machine: Machine
) -> SearchResources:
    secret_variables = problem.secrets.holders(client.environment | client.variables)
    return SearchResources(problem, agent, machine.tuner, machine.cores, lessons, client, secret_variables)


def _secrets(definition: ProblemSpec, spec: SearchSpec, client: ClientLink, machine: Machine) -> ProjectSecrets:
    return ProjectSecrets(
        kind_of(definition).secret_sources, machine.scanner, client.variables, keys_of(spec, client.environment)
    )


@contextlib.asynccontextmanager
async def _opening(
    definition: ProblemSpec,
    spec: SearchSpec,
    client: ClientLink,
    machine: Machine,
    secrets: ProjectSecrets,
    generator_writer: GeneratorWriter | None,
) -> AsyncIterator[MaskedProblem]:
    """The problem is closed again if the block fails. Before a search runs there is nothing to park."""
    kind = kind_of(definition)
    if kind.isolation is not Isolation.OFF and (spec.command or spec.search == "evox"):
        # A command or a model's strategy runs here even if the problem is on a cluster, so here needs a sandbox too.
        await machine.sandboxes.best_mechanism()

    async def open_problem() -> OpenProblem:
        author = masked_author(generator_writer, secrets) if generator_writer else None
        options = OpenOptions(
            machine,
            spec.seed,
            variables=client.variables,
            call_back=client.call_back,
            generator_author=author,
            is_for_prompts=True,
            cluster=spec.cluster,
        )
        return await kind.open(options)

    try:
        async with contextlib.AsyncExitStack() as on_failure:
            problem = await MaskedProblem.open(open_problem, secrets)
            on_failure.push_async_callback(problem.aclose)
            yield problem
            on_failure.pop_all()
    except (NeedsUser, SkydError) as error:
        cause = error.error if isinstance(error, NeedsUser) else error
        raise generator_writer.charged(cause) if generator_writer else cause from None


async def _lessons(started: events.Started, journal: Journal) -> Lessons:
    return Lessons(
        [await journal.text(each) for each in started.cards], await text_of(journal, started.reference) or None
    )


def starting_events(starting_points: Sequence[StartingPoint]) -> list[events.Event]:
    history: list[events.Event] = []
    for number, each in enumerate(starting_points):
        name = candidate_id(number)
        history.append(written(0, name, each.code) if each.code else events.CandidateWritten(0, name, None, ""))
        history.append(events.CandidateScored(name, each.scored.evaluation))
    return history


def _warnings(spec: SearchSpec, starting_points: Sequence[StartingPoint], cluster_slots: int) -> list[str]:
    warnings = []
    if spec.parallel == 1 < cluster_slots:
        warnings.append(f"The search uses one of the cluster's {cluster_slots} slots. Give --parallel to use more.")
    if spec.agentic and not spec.models:
        warnings.append("Agentic mode gives a model tools, and this search has no model.")
    if spec.bandit and len({each.name for each in spec.models}) < 2:
        warnings.append("The bandit has nothing to choose. Give several models, as in --model A,B.")
    slowest = max((each.scored.evaluation.seconds for each in starting_points), default=0)
    if spec.budget.seconds and _FEW_EVALUATIONS * slowest > spec.budget.seconds:
        warnings.append(
            f"The baseline took {slowest:.2g} s, so {spec.budget.seconds:g} s leaves room for few evaluations, or none."
        )
    return warnings
