"""Kills a daemon at a random moment of a search, and checks all that skyd promises of a crash."""

import json
import os
import signal
import time
from contextlib import closing
from pathlib import Path

from tests.support.daemon import wait_for_exit
from tests.support.programs import EVALUATOR, evaluator_problem, folder_problem

BUDGET = 12
NEEDY = f"import os\nassert os.environ['NEEDED'] == 'yes'\n{EVALUATOR}"


def crash_round(skyd, folder, rng, model=None):
    """Returns how many attempts were cut short. The daemon's `TMPDIR` must be a folder of its own."""
    if model or rng.random() < 0.7:
        problem = evaluator_problem(folder, NEEDY)
    else:
        path = folder_problem(name=str(folder / "problem"))
        problem = {"kind": "folder", "path": path, "seed": "x = 1.5\nopen('answer', 'w').write(str(x))\n"}
    settings = {"search": rng.choice(["topk", "adaevolve", "gepa", "beam_search"]), "parallel": rng.randint(1, 4)}
    settings |= {"models": [model.spec()] if model else [], "variables": {"NEEDED": "yes"}, "seed": rng.getrandbits(31)}
    acknowledged, ref = [], None
    for _ in range(rng.choice([1, 1, 2])):
        pid = skyd.start()
        with closing(skyd.connect()) as rpc:
            if not ref:
                ref = rpc.call("start", problem=problem, budget={"evaluations": BUDGET}, **settings)["ref"]
                rpc.call("finish", ref=ref, wait=False)
            rpc.call("subscribe", ref=ref, after=len(acknowledged))
            for _ in range(rng.randrange(3 * BUDGET)):
                if not (acknowledged and _settles(acknowledged[-1])):
                    acknowledged.append(rpc.event())
            time.sleep(rng.random() * 0.02)  # to land between two events, or within one
            os.kill(pid, signal.SIGKILL)
        for each in (pid, *skyd.processes()):
            wait_for_exit(each)
    skyd.start()
    with closing(skyd.connect()) as rpc:
        rpc.call("subscribe", ref=ref)
        history = [rpc.event()]
        while not _settles(history[-1]):
            history.append(rpc.event())
        summary, candidates = rpc.call("openSearch", ref=ref), rpc.call("candidates", ref=ref)
    assert history[: len(acknowledged)] == acknowledged
    assert [each["seq"] for each in history] == list(range(1, summary["seq"] + 1))
    assert (summary["state"], summary["spend"]["evaluations"]) == ("done", BUDGET), summary["reason"]
    assert _attempts(history, "attemptStarted") == _attempts(history, "attemptEnded")
    assert {each["status"] for each in candidates} <= {"passing", "abandoned"}
    assert summary["spend"]["tokens"] == sum(e["usage"]["tokens"] for e in history if e["type"] == "agentAnswered")
    assert json.loads(Path(summary["folder"], "results.json").read_text())["state"] == "done"
    assert os.listdir(skyd.environment["TMPDIR"]) == os.listdir(skyd.home / "running") == []
    return sum(each.get("kind") == "aborted" for each in history)


def _settles(event):
    return event.get("state", "running") != "running"


def _attempts(history, kind):
    return sorted(each["attempt"] for each in history if each["type"] == kind)
