import pytest

from tests.support.programs import EVALUATOR, counting, scoring, write


@pytest.fixture
def task(tmp_path):
    write("evaluator.py", EVALUATOR, tmp_path)
    write("seed.py", scoring(0.5), tmp_path)
    write("broken.py", "raise ValueError('\\x1b[2Jboom')", tmp_path)
    return tmp_path


def test_run_shows_the_diff_and_where_the_result_is_and_flags_beat_the_config(skyd, task, model):
    write("config.yaml", "max_iterations: 9\nllm: {primary_model: other}", task)
    flags = ["-c", "config.yaml", "-i", 2, "-o", "out", *model.says(counting).flags]
    shown = skyd.run("run", "seed.py", "evaluator.py", *flags, cwd=task).stdout
    assert all(text in shown for text in (f"+{scoring(2)}", "combined_score 2", "out/best/solution.py"))
    assert [each["model"] for each in model.requests] == ["scripted"] * 2
    assert ((task / "out/best/solution.py").read_text(), (task / "seed.py").read_text()) == (scoring(2), scoring(0.5))


def test_check_scores_the_seed_and_exits_with_1_if_it_fails(skyd, task):
    assert skyd.json("check", "seed.py", "evaluator.py", cwd=task)["score"] == 0.5
    shown = skyd.run("check", "broken.py", "evaluator.py", cwd=task, status=1).stdout
    assert ("boom" in shown, "\x1b" in shown) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        (["sead.py", "evaluator.py"], 2, "sead.py"),
        (["seed.py", "evaluater.py"], 2, "evaluater.py"),
        (["seed.py", "evaluator.py", "-s", "fastest"], 2, "greedy"),
        (["seed.py", "."], 2, "no problem.yaml"),
        (["evaluator.py"], 1, "--model"),
    ],
)
def test_a_wrong_run_gets_one_line(skyd, task, arguments, status, told):
    (line,) = skyd.run("run", *arguments, cwd=task, status=status).stderr.splitlines()
    assert told in line
