import shutil
from contextlib import closing

import pytest

from tests.support.functions import SLOW, Project
from tests.support.model import Reply
from tests.support.programs import EVALUATOR, evaluator_problem, write
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

EDITED = SLOW.replace("kept", "found")


def test_every_viewer_hears_when_the_file_makes_a_search_stale(skyd, project, rpc):
    ref = project.start(problem=project.problem(file="package/slow.py"))
    path = project.folder / "package/slow.py"
    with skyd.spawn("attach", ref) as terminal:
        terminal.stderr.readline()
        rpc.call("subscribe", ref=ref)
        path.write_text(f"# elsewhere\n{SLOW}")
        project.write("package/new", EDITED).replace(path)
        assert rpc.wait_for("staleChanged")["reason"] == "unique has changed in slow.py"
        rpc.call("stop", ref=ref)
        assert "Stale: unique has changed in slow.py" in terminal.communicate()[0]

    shutil.rmtree(path.parent)
    assert rpc.wait_for("staleChanged")["reason"] == "slow.py has been moved or deleted"
    project.write("package/slow.py", b"\xef\xbb\xbf" + SLOW.replace("\n", "\r\n").encode())
    assert rpc.wait_for("staleChanged")["reason"] is None
    assert '"state":"stopped"' in skyd.run("attach", ref, "--json").stdout.splitlines()[-1]


def test_a_search_of_unsaved_text_is_stale_only_once_the_disk_changes_even_unwatched(project, rpc):
    problem = project.problem(EDITED) | {"text": SLOW}
    ref, later = project.start(problem=problem), project.start(problem=project.problem(file="other.py"))
    for each in (ref, later):
        rpc.call("stop", ref=each)
    assert rpc.call("openSearch", ref=ref)["stale"] is None
    project.write("slow.py", "X = 1\n")
    for asked in [rpc.request("openSearch", ref=ref) for _ in range(3)]:
        assert rpc.result(asked)["stale"] == "slow.py no longer has unique"
    assert [each["type"] for each in rpc.history(ref)].count("staleChanged") == 1
    assert rpc.call("openSearch")["ref"] == later


def test_a_change_is_noticed_beside_a_busy_file_and_makes_no_search_the_latest(project, rpc):
    ref, later = project.start(problem=project.problem(file="package/slow.py")), project.start()
    rpc.call("subscribe", ref=ref)
    (project.folder / "package").rename(project.folder / "moved")
    while not rpc.call("openSearch", ref=ref)["stale"]:
        project.write("busy.log", "more")
    assert rpc.call("openSearch")["ref"] == later


def test_a_file_shows_the_latest_search_on_each_function_and_waiting_for_one_is_not_work(own_skyd, tmp_path):
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        project, path = Project(tmp_path / "project", rpc), str(tmp_path / "project/slow.py")
        waiting = rpc.request("searchesOn", path=path, known=[])
        refs = [project.start(), *(project.start(problem=project.problem(SLOW + EDITED, line=7)) for _ in range(2))]
        assert rpc.result(waiting) == refs[:1]
        assert rpc.call("searchesOn", path=path) == sorted([refs[0], refs[2]])
        rpc.call("stop", ref=refs[2])
        assert rpc.call("searchesOn", path=path) == sorted(refs[:2])
        with pytest.raises(RpcError, match="no absolute path"):
            rpc.call("searchesOn", path="slow.py")
        for ref in refs:
            rpc.call("stop", ref=ref)
        rpc.request("searchesOn", path=f"{path}x", known=[])
        assert rpc.call("shutdown", ifIdle=True) is None


def test_editing_the_evaluator_parks_the_search_while_it_waits_for_a_model(rpc, tmp_path, model):
    models = [model.says(Reply(gate=model.gate())).spec()]
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), models=models, budget={"evaluations": 2})["ref"]
    finishing = rpc.request("finish", ref=ref)
    model.arrivals.get()
    write("evaluator.py", EVALUATOR + "# edited\n", tmp_path)
    parked = rpc.result(finishing)
    assert (parked["state"], parked["reason"].startswith("evaluator.py has changed")) == ("parked", True)
