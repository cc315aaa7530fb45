"""Puts an original of the corpus in a project, and asks a daemon for verdicts on its rewrites."""

import contextlib

from tests.benchmarks.corpus import MODULE
from tests.support.functions import Project
from tests.support.wire import RpcError


def problem(rpc, folder, original):
    """Writes the project into `folder`, which must not exist yet."""
    project = Project(folder, rpc)
    for path, text in original.files:
        project.write(path, text)
    tests = [{"paths": [str(folder / path)], "folder": str(folder)} for path in original.tests]
    return project.problem(original.module, original.name, MODULE, calls=original.calls, tests=tests)


def check(rpc, problem, source, seed=0):
    try:
        return rpc.call("check", problem=problem, against=source, seed=seed)
    except RpcError as refusal:
        return {"verdict": "refused", "error": str(refusal)}


@contextlib.contextmanager
def search(rpc, problem):
    """Gives a function that judges a source. The original is studied only once, however often that is called."""
    ref = rpc.call("start", problem=problem, budget={"evaluations": 100}, stepped=True)["ref"]

    def judge(source):
        outcome = rpc.call("run", ref=ref, action={"operator": "inject", "source": source})
        judgement = (outcome.get("candidate") or {}).get("judgement")
        return judgement or {"verdict": outcome["kind"], "error": outcome.get("reason")}

    try:
        yield judge
    finally:
        rpc.call("stop", ref=ref)


def is_caught(rewrite, judgement):
    """A refusal judges nothing, so it counts only where it names what cannot be taken."""
    if rewrite.refusal_names and judgement["verdict"] in ("refused", "unverified"):
        return rewrite.refusal_names in judgement["error"]
    return judgement["verdict"] in rewrite.expected


def described(judgement):
    """The verdict in one line, with its speed-up or its reason."""
    speedup = f" ({judgement['speedup']:.2f}×)" if judgement.get("speedup") else ""
    reason = judgement.get("error") or judgement.get("counterexample") or judgement.get("failedTests") or ""
    return " ".join(f"{judgement['verdict']}{speedup} {reason}".split())[:400]
