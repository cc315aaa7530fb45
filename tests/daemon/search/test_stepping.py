import pytest

from tests.support.daemon import command_line
from tests.support.functions import FAST, WRONG, wrong
from tests.support.model import Reply, fenced
from tests.support.programs import evaluator_problem, scoring
from tests.support.wire import RpcError


def test_start_scores_the_baseline_and_runs_nothing_further(rpc, project, model):
    summary = rpc.call("openSearch", ref=project.start(model))
    assert (summary["state"], summary["driven"], summary["candidates"]) == ("running", False, 1)
    assert (summary["best"]["candidateId"], summary["best"]["valScore"]) == ("c000", 1.0)
    assert model.requests == []


def test_select_and_propose_only_read(rpc, project):
    ref = project.start()
    before = rpc.call("openSearch", ref=ref)
    assert rpc.call("select", ref=ref) is None
    assert rpc.call("propose", ref=ref)["operator"] == "draft"
    assert rpc.call("openSearch", ref=ref) == before


def test_a_search_is_stepped_through_draft_debug_and_improve(rpc, project, model):
    ref = project.start(model.says(fenced(WRONG), fenced(FAST), fenced(wrong(1))))
    drafted = rpc.call("step", ref=ref)["candidate"]
    assert (drafted["status"], drafted["valScore"]) == ("failing", None)

    action = rpc.call("propose", ref=ref)
    assert (action["operator"], action["targetId"]) == ("debug", "c001")
    repaired = rpc.call("run", ref=ref, action=action)["candidate"]
    assert (repaired["parentId"], repaired["judgement"]["verdict"]) == ("c001", "faster")
    assert drafted["judgement"]["counterexample"]["call"] in model.prompts[1]

    rpc.call("run", ref=ref, action={"operator": "improve", "targetId": "c002"})
    assert FAST in model.prompts[2]
    assert rpc.call("openSearch", ref=ref)["best"]["candidateId"] == "c002"


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ({"operator": "polish"}, "no operator 'polish'"),
        ({"operator": "improve"}, "needs a target"),
        ({"operator": "improve", "targetId": "c099"}, "no candidate 'c099'"),
        ({"operator": "draft", "targetId": "c000"}, "starts from no candidate"),
    ],
)
def test_a_bad_action_is_a_rejected_outcome(rpc, project, action, reason):
    ref = project.start()
    outcome = rpc.call("run", ref=ref, action=action)
    assert outcome["kind"] == "rejected"
    assert reason in outcome["ticket"]["rejected"]
    assert rpc.call("openSearch", ref=ref)["state"] == "running"


def test_close_settles_once_and_nothing_runs_afterwards(rpc, project):
    ref = project.start()
    closed = rpc.call("close", ref=ref)
    assert closed["state"] == "stopped"
    assert rpc.call("close", ref=ref) == rpc.call("finish", ref=ref) == closed
    assert rpc.call("propose", ref=ref) is rpc.call("step", ref=ref) is None
    assert rpc.call("run", ref=ref, action={"operator": "draft"})["kind"] == "rejected"


def test_stop_ends_a_spinning_candidate_and_a_waiting_request(rpc, project, model):
    spinning = "import time\ndef unique(items):\n    time.sleep(600)\n"
    ref = project.start(model.says(fenced(spinning), Reply(gate=model.gate())), parallel=2)
    rpc.call("subscribe", ref=ref, after=3)
    rpc.call("finish", ref=ref, wait=False)
    rpc.wait_for("candidateWritten")
    stopped = rpc.call("stop", ref=ref)
    assert (stopped["state"], stopped["inFlight"], stopped["spend"]["tokens"]) == ("stopped", 0, 100)
    assert rpc.call("candidates", ref=ref)[1]["status"] == "abandoned"


def test_a_ref_resolves_by_run_id_by_prefix_and_as_the_latest(rpc, project):
    first, second = project.start(), project.start()
    assert rpc.call("openSearch")["ref"] == second
    assert rpc.call("openSearch", ref=first.partition("/")[0])["ref"] == first
    assert rpc.call("openSearch", ref=second[:-2])["ref"] == second
    with pytest.raises(RpcError, match=r"matches \d+ searches"):
        rpc.call("openSearch", ref=first[:2])
    with pytest.raises(RpcError, match="No search matches '%'"):
        rpc.call("openSearch", ref="%")


def test_stop_ends_a_spinning_candidate_and_a_request_that_backs_off(skyd, rpc, tmp_path, model):
    """Neither would end by itself within the test's time."""
    spinning = "import subprocess\nsubprocess.Popen(['sleep', '7656'])\nwhile True:\n    pass\n"
    model.says(fenced(scoring(3)), fenced(spinning), Reply(status=429, headers={"Retry-After": "500"}))
    settings = {"models": [model.spec()], "budget": {"evaluations": 9}, "parallel": 2}
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), **settings)["ref"]
    rpc.call("subscribe", ref=ref, after=rpc.call("step", ref=ref) and rpc.call("openSearch", ref=ref)["seq"])
    rpc.call("finish", ref=ref, wait=False)
    awaited = {"candidateWritten", "notice"}
    while awaited:
        awaited.discard(rpc.event()["type"])
    stopped = rpc.call("stop", ref=ref)
    assert (stopped["state"], stopped["inFlight"], stopped["best"]["valScore"]) == ("stopped", 0, 3)
    assert not any("7656" in command_line(each) for each in skyd.processes())


@pytest.mark.slow
def test_the_same_seed_gives_the_same_prompts_and_lineage_even_beside_another_search(rpc, project, model, tmp_path):
    lineages = []
    for is_beside in (False, True):
        if is_beside:
            problem = evaluator_problem(tmp_path, seed="import time\ntime.sleep(0.05)\n" + scoring(1.5))
            rpc.call("finish", ref=rpc.call("start", problem=problem, budget={"evaluations": 999})["ref"], wait=False)
        model.says(fenced(WRONG), fenced(wrong(1)), fenced(wrong(2)))
        rpc.call("finish", ref=(ref := project.start(model, budget={"evaluations": 3}, seed=7)))
        lineages.append([(each["parentId"], each["operator"]) for each in rpc.call("candidates", ref=ref)])
    assert len(model.prompts) == 6
    assert (model.prompts[:3], lineages[0]) == (model.prompts[3:], lineages[1])
