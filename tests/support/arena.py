"""The daemon's own loop, algorithms and agents in this process, with no sandbox and a journal in memory.

It suits whatever needs thousands of attempts.
"""

import asyncio
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from skyd_daemon.agents.base import Lessons
from skyd_daemon.agents.gateway_api import CheckModel, Completion, ModelTerms, Response
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.agents.offline.constants import ConstantAgent
from skyd_daemon.execution.cores import Cores
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.pool import Pool
from skyd_daemon.problems.base import Form, PromptContext
from skyd_daemon.problems.program import scoring
from skyd_daemon.problems.program.local_executor import LocalExecutor
from skyd_daemon.problems.program.problem import ProgramProblem
from skyd_daemon.search import setup
from skyd_daemon.search.attempt.next_action import JournalStore
from skyd_daemon.search.kept_variables import KeptVariables
from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.search import Search
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.secrets.project import ProjectSecrets, SecretSources
from skyd_daemon.store.journal import Journal
from skyd_daemon.strategies.base import View
from skyd_daemon.strategies.strategy import Strategy
from skyd_protocol import events
from skyd_protocol.records import ProblemInfo, hash_of
from skyd_protocol.specs import Budget, CallableSpec


def result_of(source):
    exec(source, namespace := {})
    return namespace["RESULT"]


@dataclass(frozen=True)
class Terrain:
    """`evaluate` turns source into a score, or into metrics that hold a `combined_score`."""

    seed: str
    evaluate: object = result_of
    higher_is_better: bool = True

    async def measure(self, program, replicate, holdout):
        try:
            found = self.evaluate(program.source)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a candidate's fault
            return scoring.crashed(repr(error))
        metrics = dict(found) if isinstance(found, dict) else {scoring.COMBINED: found}
        return scoring.measured(metrics, metrics.pop("artifacts", {}), scoring.COMBINED)

    async def close(self):
        pass


class _Tuner:
    async def call(self, call):
        from skyd_daemon.agents.tuner import __main__

        return __main__.tune(call)


class _Gateway:
    """`reply` is a function of the model's name and the prompt, which gives the text, or that and its tokens."""

    def __init__(self, reply):
        self._reply = reply

    def warm(self):
        pass

    async def call(self, call):
        if isinstance(call, CheckModel):
            return ModelTerms("here")
        said = self._reply(call.model.name, call.prompt)
        text, tokens = (said, 100) if isinstance(said, str) else said
        return Response(Completion(text, tokens, tokens // 2, None, False))


def _resources(terrain, spec, reply):
    info = ProblemInfo("callable", "terrain", "", scoring.COMBINED, terrain.higher_is_better, "none")
    definition = CallableSpec("terrain", seed=terrain.seed)
    problem = ProgramProblem(
        info, PromptContext(Form.PROGRAM, ""), "", definition, None, LocalExecutor(Pool(lambda: terrain, 256), 1)
    )
    agent = (
        ModelAgent(spec, _Gateway(reply), ProjectSecrets(SecretSources(), None), None)
        if spec.models
        else ConstantAgent()
    )
    return SearchResources(problem, agent, _Tuner(), Cores(), Lessons(), ClientLink({}, {}, None, None, None, None))


class Arena:
    """One search, for a caller that does not await. Given a `journal` and a `definition`, a daemon can resume it."""

    def __init__(self, terrain, spec, reply=None, journal=Path(":memory:"), definition=""):
        self._loop = asyncio.Runner()
        self._home = tempfile.TemporaryDirectory()
        self._machine = Machine(Path(self._home.name))
        self._journal = Journal(journal)
        self._resources = _resources(terrain, spec, reply)
        starting_points = setup.starting_events(self.wait(self._resources.problem.score_starting_points()))
        history = [events.Started(self._resources.problem.info, spec, hash_of(definition), (), None), *starting_points]
        event_log = self.wait(EventLog.create(self._journal, "run/terrain", history, [terrain.seed, definition]))
        self._variables = KeptVariables(self._machine.home)
        self.search = Search(event_log, self._resources, self._machine, self._variables, lambda _: None)

    def wait(self, work):
        return self._loop.run(work)

    @property
    def events(self):
        return self.wait(self._journal.events(self.search.ref))

    def finish(self):
        self.wait(self.search.finish(wait=True))
        return self.events

    def restart(self):
        """Stop it, forget all but the journal, and resume."""
        self.wait(self.search.close())
        self.search = Search(EventLog(self._journal, self.events), None, self._machine, self._variables, lambda _: None)
        self.wait(self.search.resume(Budget(), lambda: asyncio.sleep(0, self._resources)))

    def choices(self, count, progress=0.0):
        """What the algorithm would do now, under each of this many seeds."""
        ledger = self.search.ledger
        store = JournalStore(self._journal, self.search.ref)
        strategy = Strategy(ledger.started, ledger.population, self._machine.sandboxes, store)

        async def choose():
            views = [View(ledger.population, progress, random.Random(seed)) for seed in range(count)]
            chosen = [await strategy.choose(await strategy.select(each), each) for each in views]
            await strategy.release()
            return chosen

        return self.wait(choose())

    def close(self):
        self.wait(self.search.close())
        self.wait(self._journal.close())
        self._loop.close()
        self._home.cleanup()
