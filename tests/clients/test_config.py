from pathlib import Path

import pytest

from skyd import Config, SkydError, open_search, run_discovery
from tests.support.model import fenced
from tests.support.programs import EVALUATOR, counting, scoring, write

pytestmark = pytest.mark.usefixtures("script")

CLEAN = "max_iterations: 7\nllm:\n  temperature: 0.001\nprompt:\n  system_message: |\n    Très bien.\n    Go on.\n"


def read(content):
    Path("config.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Config.from_yaml("config.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# mine\n{CLEAN}\n\n",
        CLEAN.replace("0.001", "1e-3").replace("7", '"7"'),
        CLEAN + "evaluator:\nsearch:\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    assert read(saved) == read(CLEAN) != Config()


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("llm:\n  temperature: warm\n", r"line 2.*llm\.temperature"),
        ("llm:\n  models:\n    - name: a\n    - name: b\n      weight: -1\n", r"line 5.*llm\.models\[1\]\.weight"),
        ("max_iterations: 3\nllm:\n\ttemperature: 1\n", "line 3"),
        ("max_iterations: 3\nmax_iterations: 4\n", "max_iterations twice, on lines 1 and 2"),
        ("llm:\n  api_base: ${NOWHERE}/v1\n", r"line 2.*NOWHERE is not set"),
        ("prompt:\n  system_message: missing.txt\n", r"line 2.*no file"),
        ("llm:\n  temperature: .nan\n", r"line 2.*llm\.temperature"),
        ("- a list\n", "config.yaml"),
        (CLEAN.encode("cp1252"), "UTF-8"),
    ],
)
def test_a_wrong_file_is_reported_by_key_and_line(content, told):
    with pytest.raises(SkydError, match=told):
        read(content)


def test_keys_that_are_not_used_are_named_once():
    with pytest.warns(UserWarning, match=r": log_level, llm\.retry_delay\.$") as caught:
        read("log_level: INFO\nllm:\n  retry_delay: 5\n")
    assert len(caught) == 1


def test_a_config_sets_the_search_and_its_key_is_stored_nowhere(skyd, model, monkeypatch):
    monkeypatch.setenv("WHERE", model.says(counting).url)
    write("task/system.txt", "Mind ${this}.")
    config = """
        max_iterations: 2
        random_seed: 11
        diff_based_evolution: false
        llm: {primary_model: one, api_base: "${WHERE}", api_key: sk-written-in-a-file, top_p: 0.5}
        prompt: {system_message: system.txt}
        search: {type: topk, num_context_programs: 0}
    """
    result = run_discovery(write("evaluator.py", EVALUATOR), config=write("task/config.yaml", config))
    last = model.requests[-1]
    assert (result.best_score, open_search().status.spec.seed, result.best_program.other_context_ids) == (2, 11, None)
    assert (last["model"], last["top_p"], last["authorization"]) == ("one", 0.5, "Bearer sk-written-in-a-file")
    assert (last["messages"][0]["content"], "SEARCH" in model.prompts[-1]) == ("Mind ${this}.", False)
    assert not skyd.has_stored("sk-written")


@pytest.mark.slow
def test_a_key_whose_variable_is_unset_is_not_replaced_by_another_vendors(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-vendor")
    config = {"llm": {"primary_model": "one", "api_base": model.says(counting).url, "api_key": "${THEIR_KEY}"}}
    run_discovery(write("evaluator.py", EVALUATOR), iterations=1, config=config)
    assert "sk-for" not in model.requests[0]["authorization"]


@pytest.mark.slow
def test_a_key_under_a_plain_name_does_not_reach_the_evaluator(model, monkeypatch):
    monkeypatch.setenv("MY_LLM", "sk-plainly-0123456789")
    llm = {"api_base": model.says(counting).url, "api_key": "${MY_LLM}", "models": [{"name": "scripted"}]}
    result = run_discovery(
        lambda _: {"combined_score": 1, "seen": "MY_LLM" in __import__("os").environ},
        "x",
        iterations=1,
        config={"llm": llm},
    )
    assert (result.metrics["seen"], model.requests[0]["authorization"]) == (False, "Bearer sk-plainly-0123456789")


def test_an_algorithms_constant_may_be_quoted_but_not_be_a_word():
    def discover(width):
        config = {"search": {"type": "beam_search", "database": {"beam_width": width}}}
        return run_discovery(lambda text: {"combined_score": len(text)}, "x = 1.5\n", iterations=1, config=config)

    assert discover("3").best_score >= 8
    with pytest.raises(SkydError, match="beam_width"):
        discover("three")


@pytest.mark.parametrize("name", ["openai/gpt-oss-120b", "anthropic/claude-haiku-4-5"])
def test_a_configs_model_goes_by_its_own_name_to_its_server(script, model, name):
    config = {"llm": {"api_base": model.url, "models": [{"name": name}], "parameters": {"seed": 7}}}
    model.says(fenced(scoring(2)))
    run_discovery(write("evaluator.py", EVALUATOR), scoring(1), iterations=1, config=config, progress=False)
    assert (model.requests[0]["model"], model.requests[0]["seed"]) == (name, 7)
