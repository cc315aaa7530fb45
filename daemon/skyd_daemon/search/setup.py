"""Gets a search ready to run, at its start or on resuming: opens the problem, creates the agent and loads lessons."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from skyd_daemon.agents import custom_prompts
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
from skyd_daemon.search.attempt.attempt import candidate_id, candidate_written
from skyd_daemon.search.attempt.input_generator import GeneratorWriter
from skyd_daemon.search.inheritance import Inheritance, inherit, with_seed_of
from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.results import files
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.search.state.ledger import Ledger
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_daemon.store.journal import Journal
from skyd_daemon.strategies import catalogue, metric_options
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused, SkydError
from skyd_protocol.records import Evaluation, Lesson, hash_of
from skyd_protocol.specs import Budget, Isolation, ProblemSpec, SearchSpec

_MOST_LESSONS = 3
_FEW_EVALUATIONS = 3


@dataclass(frozen=True)
class NewSearch:
    """A new search's resources, its first events, and the texts that those events name."""

    resources: SearchResources
    events: list[events.Event]
    texts: list[str]


async def open_search(
    definition: ProblemSpec,
    spec: SearchSpec,
    client: ClientLink,
    journal: Journal,
    machine: Machine,
    earlier: EventLog | None = None,
) -> NewSearch:
    """Open the problem, score its baseline and seed, and check that the search can work. Nothing is committed yet.

    `earlier` is the search that the spec's `origin` names.
    """
    caveats = catalogue.caveats(spec)
    if spec.budget == Budget():
        raise InvalidParams("A search needs a budget, such as a number of evaluations, or it would never end.")
    custom_prompts.check(spec.prompt_style)
    if earlier:
        definition = await with_seed_of(earlier, definition)
    definition = kind_of(definition).for_search(spec)
    secrets = _secrets(definition, spec, client, machine)
    # The agent comes first, so that its process starts while the problem opens.
    agent = create_agent(spec, definition, machine, client.environment, secrets)
    generator_writer = GeneratorWriter(agent, spec.budget, client.tell) if isinstance(agent, ModelAgent) else None

    async with _open_problem(definition, spec, client, machine, secrets, generator_writer) as problem:
        starting_points = await problem.score_starting_points()
        first_evaluation = _last_scored_program(starting_points)
        metric_options.check(spec, problem.info, first_evaluation, problem.prompt_context.evaluator)
        await agent.check(spec.budget, None if client.stepped or earlier else _source_to_start_from(starting_points))
        inherited = Inheritance()
        if earlier and spec.origin:
            inherited = await inherit(earlier, problem, starting_points, spec.origin.only_rescores)
            spec = replace(spec, budget=inherited.budget_for(spec))
        if spec.output_dir:
            await asyncio.to_thread(files.claim, spec.output_dir)
        definition_text = msgspec.json.encode(problem.definition).decode()
        started = await _with_lessons(events.Started(problem.info, spec, hash_of(definition_text)), problem, journal)
        resources = await _resources(problem, agent, await _load_lessons(started, journal), client, machine)
        profiled = [events.Profiled(await problem.parts.remains())] if problem.parts else []

    notices = list(agent.retirements) if isinstance(agent, ModelAgent) else []
    notices += problem.prompt_context.notes
    notices += caveats
    notices += _warnings(spec, starting_points, problem.prompt_context.cluster_slots)
    if first_evaluation:
        notices += scoring.explained(first_evaluation)
    if started.lessons:
        refs = ", ".join(lesson.ref for lesson in started.lessons)
        notices.append(
            f"It is given the lessons of {refs}, and the latest winner. To compare runs, pass learning=False."
        )

    history: list[events.Event] = [started]
    texts = [definition_text]
    if generator_writer:
        history += generator_writer.events
        texts += generator_writer.texts
    history += starting_events(starting_points)
    history += inherited.history
    texts += inherited.texts
    history += profiled
    history += [events.Notice(text) for text in notices]
    for point in starting_points:
        if point.code:
            texts.append(point.code.source)
        texts += point.scored.texts
    # The lessons are stored again, in case the search that left them has been removed meanwhile.
    texts += resources.lessons.cards
    if resources.lessons.reference:
        texts.append(resources.lessons.reference)
    return NewSearch(resources, history, texts)


async def reopen(
    definition: ProblemSpec, ledger: Ledger, client: ClientLink, journal: Journal, machine: Machine
) -> SearchResources:
    """Open a settled search's problem again.

    A function is judged against its code as it is now. A program's evaluator must be unchanged, so that scores compare.
    """
    started = ledger.started
    spec = replace(
        ledger.spec, cluster=client.cluster or ledger.spec.cluster, models=client.models or ledger.spec.models
    )
    part_in_script = "evaluator" if started.problem.called_back else spec.clients_part
    if part_in_script and client.tie is None:
        raise Refused(
            f"The {part_in_script} of {started.ref} lived in its script. Start a new search, seeded with its best."
        )
    metric_options.check(spec, started.problem, sample=None, evaluator="")
    await kind_of(definition).require_comparable(started.problem.files | ledger.data_files)
    if client.uncontained:
        definition = kind_of(definition).without_sandbox()
    secrets = _secrets(definition, spec, client, machine)
    agent = create_agent(spec, definition, machine, client.environment, secrets)
    async with _open_problem(definition, spec, client, machine, secrets, None) as problem:
        await agent.check(spec.budget, None)
        return await _resources(problem, agent, await _load_lessons(started, journal), client, machine)


def starting_events(starting_points: Sequence[StartingPoint]) -> list[events.Event]:
    """Return the events that record the baseline and the seed, as candidates of attempt 0."""
    history: list[events.Event] = []
    for number, point in enumerate(starting_points):
        name = candidate_id(number)
        if point.code:
            history.append(candidate_written(0, name, point.code))
        else:  # a baseline that is only a score
            history.append(events.CandidateWritten(0, name, source=None, fingerprint=""))
        history.append(events.CandidateScored(name, point.scored.evaluation))
    return history


def _last_scored_program(starting_points: Sequence[StartingPoint]) -> Evaluation | None:
    for point in reversed(starting_points):
        if point.code and point.scored.evaluation.score is not None:
            return point.scored.evaluation
    return None


def _source_to_start_from(starting_points: Sequence[StartingPoint]) -> str:
    """Return the seed's source, or else the baseline's. It is empty for a search from scratch."""
    for point in reversed(starting_points):
        if point.code:
            return point.code.source
    return ""


async def _resources(
    problem: MaskedProblem, agent: Agent, lessons: Lessons, client: ClientLink, machine: Machine
) -> SearchResources:
    secret_variables = await problem.secrets.secret_names(client.environment)
    secret_variables += await problem.secrets.secret_names(client.variables)
    return SearchResources(problem, agent, machine.tuner, machine.cores, lessons, client, secret_variables)


def _secrets(definition: ProblemSpec, spec: SearchSpec, client: ClientLink, machine: Machine) -> ProjectSecrets:
    keys = keys_of(spec, client.environment)
    return ProjectSecrets(kind_of(definition).secret_sources, machine.scanner, client.variables, keys)


@contextlib.asynccontextmanager
async def _open_problem(
    definition: ProblemSpec,
    spec: SearchSpec,
    client: ClientLink,
    machine: Machine,
    secrets: ProjectSecrets,
    generator_writer: GeneratorWriter | None,
) -> AsyncIterator[MaskedProblem]:
    """Open the problem, and close it again if the block fails.

    The search is not running yet, so an error that would park it is raised to the client instead.
    """
    kind = kind_of(definition)
    if kind.isolation is not Isolation.OFF and (spec.command or spec.search == "evox"):
        # A command or a model's strategy runs on this machine even if the problem is on a cluster.
        await machine.sandboxes.best_mechanism()

    async def open_unmasked() -> OpenProblem:
        author = masked_author(generator_writer, secrets) if generator_writer else None
        options = OpenOptions(
            machine,
            spec.seed,
            variables=client.variables,
            call_back=client.call_back,
            generator_author=author,
            is_for_prompts=True,
            is_offline=spec.is_offline,
            cluster=spec.cluster,
        )
        return await kind.open(options)

    try:
        async with contextlib.AsyncExitStack() as on_failure:
            problem = await MaskedProblem.open(open_unmasked, secrets)
            on_failure.push_async_callback(problem.aclose)
            yield problem
            on_failure.pop_all()
    except (NeedsUser, SkydError) as error:
        refusal = error.error if isinstance(error, NeedsUser) else error
        if generator_writer:
            generator_writer.add_spend_to(refusal)
        raise refusal from None


async def _with_lessons(started: events.Started, problem: OpenProblem, journal: Journal) -> events.Started:
    """Add what the latest searches of the same problem have left, if this search is to learn from them."""
    if not started.spec.learning:
        return started
    earlier = await journal.lessons(problem.scope, _MOST_LESSONS)
    if not earlier:
        return started
    lessons = [Lesson(learned.ref, await journal.text(learned.card)) for learned in earlier]
    cards = tuple(learned.card for learned in earlier)
    return replace(started, cards=cards, reference=earlier[0].winner, lessons=tuple(lessons))


async def _load_lessons(started: events.Started, journal: Journal) -> Lessons:
    cards = [await journal.text(digest) for digest in started.cards]
    reference = await journal.text(started.reference) if started.reference else None
    return Lessons(cards, reference)


def _warnings(spec: SearchSpec, starting_points: Sequence[StartingPoint], cluster_slots: int) -> list[str]:
    warnings = []
    if spec.parallel == 1 and cluster_slots > 1:
        warnings.append(f"The search uses one of the cluster's {cluster_slots} slots. Give --parallel to use more.")
    if spec.agentic and not spec.models:
        warnings.append("Agentic mode gives a model tools, and this search has no model.")
    if spec.bandit and len({model.name for model in spec.models}) < 2:
        warnings.append("The bandit has nothing to choose. Give several models, as in --model A,B.")
    slowest = max((point.scored.evaluation.seconds for point in starting_points), default=0)
    if spec.budget.seconds and _FEW_EVALUATIONS * slowest > spec.budget.seconds:
        warnings.append(
            f"The baseline took {slowest:.2g} s, so {spec.budget.seconds:g} s leaves room for few evaluations, or none."
        )
    return warnings
