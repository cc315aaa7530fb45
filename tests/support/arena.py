"""The daemon's own loop, algorithms and agents in this process, with no sandbox and a journal in memory.

It is some fifty times quicker than a daemon, which suits whatever needs thousands of attempts.
"""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from skyd_daemon.agents.base import Lessons
from skyd_daemon.agents.calls import Completion, Response
from skyd_daemon.agents.model import ModelAgent
from skyd_daemon.agents.offline.constants import ConstantAgent
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.pool import Pool
from skyd_daemon.problems.base import Brief
from skyd_daemon.problems.program import scoring
from skyd_daemon.problems.program.problem import ProgramProblem
from skyd_daemon.search import opening
from skyd_daemon.search.crew import Caller, Crew
from skyd_daemon.search.record import Record
from skyd_daemon.search.search import Search
from skyd_daemon.store.journal import Journal
from skyd_protocol import events
from skyd_protocol.records import ProblemInfo
from skyd_protocol.specs import CallableSpec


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
        from skyd_daemon.agents import tuner

        return tuner.tune(call)


class _Gateway:
    """`reply` is a function of the model's name and the prompt, which gives the text, or that and its tokens."""

    def __init__(self, reply):
        self._reply = reply

    def warm(self):
        pass

    async def call(self, call):
        said = self._reply(call.model.name, call.prompt)
        text, tokens = (said, 100) if isinstance(said, str) else said
        return Response(Completion(text, tokens, None, False))


@contextlib.asynccontextmanager
async def opened(terrain, spec, reply=None):
    info = ProblemInfo("callable", "terrain", "", scoring.COMBINED, terrain.higher_is_better, "none")
    definition = CallableSpec("terrain", seed=terrain.seed)
    problem = ProgramProblem(info, Brief("program", ""), "", definition, None, Pool(lambda: terrain, 256), {})
    agent = ModelAgent(spec, _Gateway(reply), None) if spec.models else ConstantAgent()
    crew = Crew(problem, agent, _Tuner(), Lessons(), Caller({}, {}, None, None, None, None))
    history = [events.Started(info, spec, "", (), None), *opening.floor_events(await problem.score_floor())]
    journal = Journal(Path(":memory:"))
    with tempfile.TemporaryDirectory() as home:
        record = await Record.create(journal, "run/terrain", history, [terrain.seed])
        search = Search(record, crew, Machine(Path(home)), lambda _: None)
        try:
            yield search
        finally:
            await search.close("the test is over")
            await journal.close()


def events_of(terrain, spec, reply=None):
    """Of a whole search."""

    async def run():
        async with opened(terrain, spec, reply) as search:
            await search.finish(wait=True)
            return await search.record.journal.events(search.ref)

    return asyncio.run(run())
