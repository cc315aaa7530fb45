import codecs

import pytest

from tests.support.functions import FAST


@pytest.fixture
def evolve(skyd, project):
    target = f"{project.write('slow.py', FAST)}::unique"
    yield lambda *flags, **options: skyd.json("evolve", target, *flags, **options)
    (skyd.home / "config.toml").unlink(missing_ok=True)


def test_a_flag_beats_the_project_which_beats_the_user(skyd, project, evolve):
    (skyd.home / "config.toml").write_text('seed = 1\nevaluations = 1\ntime = "1h30m"\n')
    project.write("pyproject.toml", codecs.BOM_UTF8 + b"[tool.skyd]\r\nseed = 2\r\nevaluations = 2\r\n")
    spec = evolve("--seed", 3)["spec"]
    assert (spec["seed"], spec["budget"]["evaluations"], spec["budget"]["seconds"]) == (3, 2, 5400)


def test_the_environment_comes_between_flag_and_project(project, model, evolve):
    project.write("pyproject.toml", '[tool.skyd]\nmodel = "project"\n')
    variables = {"SKYD_MODEL": "variable", "SKYD_API_BASE": model.url}
    assert evolve("--detach", env=variables)["spec"]["models"][0]["name"] == "variable"
    assert evolve("--detach", "-m", "flag", env=variables)["spec"]["models"][0]["name"] == "flag"


def test_the_default_budget_is_small_and_ends_on_a_plateau(evolve):
    assert evolve()["spec"]["budget"].items() >= {"evaluations": 20, "seconds": 600, "patience": 6}.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('api_base = "http://127.0.0.1:1"', "sets api-base, which a project may not"),
        ('sandbox = "off"', "sets sandbox, which a project may not"),
        ('modle = "x"', "Did you mean 'model'?"),
        ("parallel = -1", "-1 will not do for parallel under [tool.skyd]"),
        ("seed = ", "line 2"),
    ],
)
def test_a_bad_project_setting_is_named(project, evolve, line, message):
    project.write("pyproject.toml", f"[tool.skyd]\n{line}\n")
    assert message in evolve(status=2)["error"]["message"]
