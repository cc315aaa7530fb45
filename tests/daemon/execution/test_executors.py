"""One contract for both places where evaluations run, and then what is particular to a cluster."""

import contextlib
import os
import socket
import time
from contextlib import closing
from pathlib import Path

import pytest

from skyd import discover_solution
from tests.support.cluster import Cluster
from tests.support.daemon import command_line, descendants, wait_for_exit
from tests.support.functions import FAST, WRONG
from tests.support.programs import EVALUATOR, answering, evaluator_problem, folder_problem, injected, scoring, write
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

READING = """
import os

def evaluate(path):
    from helper import FACTOR
    text = open("data/number.txt").read()
    seen = {"file": __file__, "variables": [os.environ.get(each) for each in ("MINE", "ON_A_WORKER")]}
    exec(open(path).read(), seen)
    return {"combined_score": FACTOR * int(text), "files": os.listdir(os.path.dirname(__file__)), **seen["RESULT"]}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running


@pytest.fixture(params=["here", "on a cluster"])
def where(request):
    return {} if request.param == "here" else {"cluster": request.getfixturevalue("cluster").address}


def start(rpc, problem, evaluations=9, **more):
    return rpc.call("start", problem=problem, budget={"evaluations": evaluations}, stepped=True, **more)["ref"]


def sleeping(mark):
    return f"import subprocess\nsubprocess.run(['sleep', '{mark}'])\n"


def sleeper(mark, *roots):
    """Waits for the `sleep` with this mark, and gives it with the root above it."""
    while True:
        with contextlib.suppress(OSError):  # a process may end while it is looked at
            for root in roots:
                for each in descendants(root):
                    if command_line(each) == f"sleep\0{mark}\0":
                        return each, root
        time.sleep(0.02)


def test_a_secret_is_masked_in_what_an_evaluation_reports(rpc, tmp_path, where):
    write("pyproject.toml", "", tmp_path), write("settings.ini", "[db]\npassword = tiger\n", tmp_path)
    ref = start(rpc, evaluator_problem(tmp_path), **where)
    reporting = "RESULT = {'combined_score': 1, 'said': 'tiger', 'artifacts': {'log': 'a tiger'}}\n"
    scored = injected(rpc, ref, reporting)["candidate"]
    assert scored["metrics"]["said"] == "<password>"
    assert rpc.call("source", ref=ref, candidateId=scored["candidateId"])["artifacts"] == {"log": "a <password>"}


def test_a_folder_is_scored_with_the_files_that_may_not_change(skyd, model, script, where):
    write("seed/number.txt", "1\n"), write("seed/fixed/factor.dat", "10\n")
    multiplying = "int(open(folder + '/number.txt').read()) * int(open(folder + '/fixed/factor.dat').read())"
    write("evaluator.py", f"def evaluate(folder):\n    return {{'combined_score': {multiplying}}}\n")
    model.says("```\n# skyd: file number.txt\n7\n```")
    cluster = ("--cluster", where["cluster"]) if where else ()
    summary = skyd.json("run", "seed", "evaluator.py", "--edit", "*.txt", "-s", "topk", "-i", 1, *model.flags, *cluster)
    assert summary["best"]["valScore"] == 70


def test_a_score_is_a_score_and_every_failure_a_failed_candidate(rpc, tmp_path, where):
    ref = start(rpc, evaluator_problem(tmp_path, timeout=1), **where)
    scored = injected(rpc, ref, scoring(3, size=2, artifacts={"log": "fine"}))["candidate"]
    assert (scored["valScore"], scored["metrics"]["size"]) == (3, 2)
    assert rpc.call("source", ref=ref, candidateId=scored["candidateId"])["artifacts"] == {"log": "fine"}
    failures = {
        "1 / 0": "ZeroDivisionError",
        "import ctypes; ctypes.string_at(0)": "signal 11",
        "while True: pass": "did not finish within 1 s",
        "RESULT = {'combined_score': float('nan')}": "not finite",
    }
    for source, words in failures.items():
        assert words in injected(rpc, ref, source)["candidate"]["error"]
    assert rpc.call("openSearch", ref=ref)["best"]["valScore"] == 3


@pytest.mark.sandbox
def test_an_evaluator_has_its_modules_data_and_variables_and_cannot_change_them(rpc, tmp_path, where):
    write("helper.py", "FACTOR = 2\n", tmp_path), write("data/number.txt", "21", tmp_path)
    problem = evaluator_problem(tmp_path, READING, "RESULT = {'seen': variables}", host={"folder": str(tmp_path)})
    ref = start(rpc, problem, variables={"MINE": "mine"}, **where)
    baseline = rpc.call("candidates", ref=ref)[0]
    assert ("one of the cluster's 4 slots" in str(rpc.history(ref))) == bool(where)
    assert (baseline["valScore"], baseline["metrics"]["seen"]) == (42, ["mine", "yes" if where else None])
    assert "Error" in injected(rpc, ref, "open(file, 'a').write('#')\nRESULT = {}")["candidate"]["error"]
    write("helper.py", "FACTOR = 3\n", tmp_path)
    injected(rpc, ref, "RESULT = {}")
    assert "helper.py has changed" in rpc.call("finish", ref=ref)["reason"]


@pytest.mark.sandbox
def test_a_folder_keeps_its_private_files_from_the_solution_and_scores_its_holdout(rpc, tmp_path, where):
    scorer = (
        "import os, sys\nopen(os.environ['HILLCLIMB_RESULT'], 'w').write(open('problem/key.txt').read()[len(sys.argv)])"
    )
    manifest = "private: key.txt\nholdout: true\ndata_dir: ../shared\n"
    path = folder_problem(manifest, str(tmp_path / "problem"), score_py=scorer)
    (tmp_path / "problem/key.txt").symlink_to(write("shared/key.txt", "078", tmp_path))
    ref = start(rpc, {"kind": "folder", "path": path, "seed": answering(1)}, 1, **where)
    peeking = "assert open('data/key.txt').read() == '078'"
    assert injected(rpc, ref, peeking)["candidate"]["error"].startswith("The solution exited")
    selected = rpc.call("finish", ref=ref)["selected"]
    assert (selected["valScore"], selected["holdoutScore"]) == (7, 8)


@pytest.mark.sandbox
def test_a_function_is_judged_and_accepted(rpc, project, where):
    ref = project.start(**where)
    wrong, fast = (injected(rpc, ref, each)["candidate"]["judgement"] for each in (WRONG, FAST))
    assert (wrong["verdict"], fast["verdict"]) == ("different", "faster")
    assert FAST in rpc.call("acceptEdit", ref=ref, text=project.problem()["text"])["text"]


def test_a_scripts_function_is_evaluated(script, where):
    result = discover_solution(
        lambda text: {"combined_score": len(text)}, "x = 1.5\n", iterations=3, parallel=2, **where
    )
    assert result.best_score == len(result.best_solution) > 8


@pytest.mark.sandbox
def test_stop_ends_the_program_and_its_children(skyd, rpc, tmp_path, where, request):
    ref = start(rpc, evaluator_problem(tmp_path), **where)
    rpc.request("run", ref=ref, action={"operator": "inject", "source": sleeping(7657)})
    roots = [each.pid for each in request.getfixturevalue("cluster").workers] if where else [skyd.start()]
    child, _ = sleeper(7657, *roots)
    assert rpc.call("stop", ref=ref)["state"] == "stopped"
    wait_for_exit(child)


def test_files_travel_once_and_hidden_ones_never(rpc, tmp_path, cluster):
    """Once the search has started, the data is only on the cluster and in the cluster service."""
    write("helper.py", "FACTOR = 1\n", tmp_path), write(".env", "KEY=1", tmp_path)
    (tmp_path / "linked").symlink_to(tmp_path / ".env"), (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "empty").mkdir()
    problem = evaluator_problem(tmp_path, READING, "RESULT = {'file': file}", host={"folder": str(tmp_path)})
    stored = []
    for number in ("1001", "1001", "1002"):
        data = write("data/number.txt", number, tmp_path)
        ref = start(rpc, problem, cluster=cluster.address, parallel=4)
        data.unlink()
        source = "import time; time.sleep(0.2); RESULT = {'file': file} # "
        asked = [rpc.request("run", ref=ref, action={"operator": "inject", "source": source + e}) for e in "abcd"]
        metrics = [rpc.result(each)["candidate"]["metrics"] for each in asked]
        assert {(e["combined_score"], *sorted(e["files"])) for e in metrics} == {
            (int(number), ".git", "data", "empty", "evaluator.py", "helper.py", "loop")
        }
        assert len({Path(each["file"]).relative_to(cluster.folder).parts[0] for each in metrics}) == 2
        rpc.call("close", ref=ref)
        stored.append(cluster.stored())
    assert stored[0] == stored[1]
    assert [each.read_text() for each in stored[2].keys() - stored[1].keys()] == ["1002"] * 2


def test_a_lost_workers_evaluation_is_run_again_and_recorded_once(rpc, tmp_path, cluster):
    ref = start(rpc, evaluator_problem(tmp_path), 8, cluster=cluster.address, parallel=3, search="topk")
    asked = rpc.request("run", ref=ref, action={"operator": "inject", "source": sleeping(7658) + scoring(1000)})
    rpc.call("finish", ref=ref, wait=False)
    child, root = sleeper(7658, *(each.pid for each in cluster.workers))
    cluster.kill(next(each for each in cluster.workers if each.pid == root))
    wait_for_exit(child)
    os.kill(sleeper(7658, cluster.workers[0].pid)[0], 9)
    assert rpc.result(asked)["candidate"]["valScore"] == 1000
    summary = rpc.call("finish", ref=ref)
    assert (summary["state"], summary["spend"]["evaluations"]) == ("done", 8)
    scored = [each["candidateId"] for each in rpc.history(ref) if each["type"] == "candidateScored"]
    assert len(scored) == len(set(scored))
    cluster.add_workers(1)


def test_without_its_liaison_a_job_ends_and_is_run_again(skyd, rpc, tmp_path, cluster):
    ref, roots = start(rpc, evaluator_problem(tmp_path), cluster=cluster.address), [e.pid for e in cluster.workers]
    asked = rpc.request("run", ref=ref, action={"operator": "inject", "source": sleeping(7660) + scoring(5)})
    orphan, _ = sleeper(7660, *roots)
    os.kill(next(each for each in skyd.processes() if "cluster.service" in command_line(each)), 9)
    wait_for_exit(orphan)
    os.kill(sleeper(7660, *roots)[0], 9)
    assert rpc.result(asked)["candidate"]["valScore"] == 5


def test_a_search_parks_when_its_cluster_goes_and_resumes_on_another(skyd, rpc, tmp_path, tmp_path_factory, cluster):
    with closing(Cluster(tmp_path_factory.mktemp("doomed"), workers=1)) as doomed:
        ref = start(rpc, evaluator_problem(tmp_path), 3, cluster=doomed.address)
        asked = rpc.request("run", ref=ref, action={"operator": "inject", "source": sleeping(7659)})
        child, _ = sleeper(7659, doomed.workers[0].pid)
        doomed.kill(doomed.scheduler)
        assert f"{doomed.address} has gone" in rpc.result(asked)["reason"]
    wait_for_exit(child)
    summary = skyd.json("resume", ref, "--cluster", cluster.address)
    assert (summary["state"], summary["spec"]["cluster"]) == ("done", cluster.address)


def test_what_cannot_go_to_a_cluster_is_refused(skyd, rpc, tmp_path, cluster):
    lacking = evaluator_problem(tmp_path, "import lacking_package\n" + EVALUATOR)
    with pytest.raises(RpcError, match=r"On the worker tcp.* imports 'lacking_package'"):
        start(rpc, lacking, cluster=cluster.address)
    astray = evaluator_problem(tmp_path / "other", seed=f"open({str(tmp_path / 'other/missing.txt')!r})")
    with pytest.raises(RpcError, match="under another path"):
        start(rpc, astray, cluster=cluster.address)
    with pytest.raises(RpcError, match="cannot be pickled"):
        start(rpc, {"kind": "callable", "name": "f", "seed": "x"}, cluster=cluster.address)
    with pytest.raises(RpcError, match="all of which would go to the cluster"):
        start(rpc, evaluator_problem(Path(skyd.environment["HOME"])), cluster=cluster.address)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(RpcError, match="No Dask scheduler answers"):
        start(rpc, lacking, cluster=f"127.0.0.1:{mute.getsockname()[1]}")
    assert "such as tcp://" in skyd.run("run", "fitness-landscape", "--cluster", "slurm", status=2).stderr
