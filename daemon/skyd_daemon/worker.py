"""The worker process: parses, rewrites, generates and compares, none of which may hold up the daemon."""

import sys

from skyd_daemon.agents.offline import agent, rewriting
from skyd_daemon.execution import service
from skyd_daemon.problems.function import calls, closeness, comparing, pinning, wavering
from skyd_daemon.problems.function.code import extracting, outlining, splicing
from skyd_daemon.problems.function.inputs import drawing, labels

HANDLERS: service.Handlers = {
    calls.Inspect: outlining.inspect,
    calls.Relocate: outlining.relocate,
    calls.Extract: extracting.extract,
    calls.Splice: splicing.splice,
    calls.PlanInputs: drawing.plan,
    calls.Draw: drawing.draw,
    calls.Aim: drawing.aim,
    calls.Simplify: drawing.simplify,
    calls.Strain: drawing.strain,
    calls.Grow: drawing.grow,
    calls.Reshuffle: drawing.reshuffle,
    calls.Label: labels.label,
    calls.Compare: comparing.compare,
    calls.FindWavering: wavering.find,
    calls.Gauge: closeness.gauge,
    calls.DraftTest: pinning.draft,
    calls.WriteTest: pinning.write,
    agent.Suggest: rewriting.suggest,
}

if __name__ == "__main__":
    sys.setrecursionlimit(8000)  # whatever a runner could write down, at several frames a level
    service.serve(lambda: HANDLERS)
