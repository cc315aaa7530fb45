"""A project's secrets reach no prompt, journal, results folder, export or terminal."""

import json
import sys
from contextlib import closing

import pytest

from tests.support.model import fenced
from tests.support.programs import evaluator_problem, injected, write
from tests.support.wire import RpcError

LOADING = """\
import pathlib

PASSWORD = (pathlib.Path(__file__).parent / ".env").read_text().split("=")[1].strip()
"""
URLS = """
def urls(names: list[str]) -> list[str]:
    found = []
    for name in names:
        url = f"pg://app:{PASSWORD}@db/{name}"
        if url not in found:
            found.append(url)
    return found
"""
RIGHT = """\
def urls(names: list[str]) -> list[str]:
    return [f"pg://app:{PASSWORD}@db/{name}" for name in dict.fromkeys(names)]
"""
WRONG = RIGHT.replace("dict.fromkeys(names)", "names")


def test_a_password_from_an_env_file_is_compared_but_never_stored_shown_or_sent(skyd, project, model):
    project.write(".env", "DB_PASSWORD=dummy-hunter2-horse\n")
    project.write("app.py", LOADING + URLS)
    masked_copy = RIGHT.replace("{PASSWORD}", "<DB_PASSWORD>")
    model.says(fenced(WRONG), fenced(masked_copy), fenced(RIGHT))
    flags = [*model.flags, "--evaluations", 3, "--parallel", 1]
    done = skyd.run("evolve", "app.py::urls", *flags, cwd=project.folder)
    assert done.stdout.count("pg://app:<DB_PASSWORD>@db") + done.stderr.count("pg://app:<DB_PASSWORD>@db") > 1
    assert "pg://app:<DB_PASSWORD>@db" in model.prompts[1]
    summary = skyd.json("status")
    assert summary["best"]["candidateId"] == "c003"
    assert "hunter2" not in done.stdout + done.stderr + json.dumps(model.requests)
    assert not skyd.has_stored("hunter2")
    assert list(skyd.home.rglob(f"{summary['ref']}/events.jsonl"))
    test = project.write("test_pinned.py", skyd.run("export", summary["ref"], "--test").stdout)
    assert "hunter2" not in test.read_text()
    skyd.run("-m", "pytest", "-q", test, command=[sys.executable], cwd=project.folder)


def test_check_masks_its_verdict_and_its_refusal(project):
    project.write(".env", "DB_PASSWORD=tiger\n")
    judgement = project.check(LOADING + URLS, "def urls(names):\n    raise ValueError(PASSWORD.encode())\n", "urls")
    assert "<DB_PASSWORD>" in json.dumps(judgement)
    assert "tiger" not in json.dumps(judgement)
    with pytest.raises(RpcError, match="Cannot log in with <DB_PASSWORD>"):
        project.check(LOADING + "raise OSError(f'Cannot log in with {PASSWORD}')\n" + URLS, RIGHT, "urls")


def test_a_secret_that_the_code_spells_out_is_kept_from_the_model_and_stays_in_the_accepted_file(project, model, rpc):
    original = 'API_TOKEN = "made-up-Zx81"\n' + URLS.replace("{PASSWORD}", "made-up-7Hq2").replace("db/", "{API_TOKEN}")
    rewrite = RIGHT.replace("db/", "{API_TOKEN}")
    model.says(fenced(rewrite.replace("{PASSWORD}", "<secret>")))
    ref = project.start(model, project.problem(original, "urls"), stepped=True)
    assert rpc.call("step", ref=ref)["candidate"]["judgement"]["verdict"] == "faster"
    assert 'API_TOKEN = "<API_TOKEN>"' in model.prompts[0]
    assert "made-up" not in model.prompts[0]
    accepted = rpc.call("acceptEdit", ref=ref, text=original)["text"]
    assert accepted == 'API_TOKEN = "made-up-Zx81"\n\n' + rewrite.replace("{PASSWORD}", "made-up-7Hq2")


def test_a_short_password_leaves_the_names_in_a_program_alone(rpc, tmp_path, model):
    write(".env", "DB_PASSWORD=total\n", tmp_path)
    seed = "total = 1\nRESULT = {'combined_score': total}\n"
    problem = evaluator_problem(tmp_path, seed=seed)
    model.says(fenced(seed.replace("1", "2")))
    ref = rpc.call("start", problem=problem, models=[model.spec()], budget={"evaluations": 1}, stepped=True)["ref"]
    assert rpc.call("step", ref=ref)["candidate"]["valScore"] == 2
    assert seed in model.prompts[0]


def test_what_an_evaluator_reports_is_masked_even_if_the_secret_is_new(skyd, rpc, tmp_path):
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 3}, stepped=True)["ref"]
    reading = f"said = open({str(write('.env', 'DB_PASSWORD=late-comer-77', tmp_path))!r}).read()\n"
    reporting = "RESULT = {'combined_score': 2, 'said': said, 'artifacts': {'log': [said]}}\n"
    candidate = injected(rpc, ref, reading + reporting)["candidate"]
    assert candidate["metrics"]["said"] == "DB_PASSWORD=<DB_PASSWORD>"
    assert "<DB_PASSWORD>" in str(rpc.call("source", ref=ref, candidateId=candidate["candidateId"])["artifacts"])
    assert "<DB_PASSWORD>" in injected(rpc, ref, reading + "print(said); raise OSError(said)")["candidate"]["error"]
    assert not skyd.has_stored("late-comer")


def test_a_variable_that_holds_a_secret_is_not_kept_for_a_crash(own_skyd, tmp_path):
    write(".env", "STRIPE=made0up0value\n", tmp_path)
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        variables = {"STRIPE": "made0up0value"}
        ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 1}, variables=variables)
    assert not own_skyd.has_stored("made0up0value")
    own_skyd.kill()
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        rpc.call("subscribe", ref=ref["ref"])
        assert "the secret in STRIPE" in rpc.wait_for("stateChanged", state="parked")["reason"]
