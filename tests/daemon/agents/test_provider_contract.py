"""Every provider's rules are kept, or learnt from one refusal. `provider_rules` has them, with their sources."""

import json
from contextlib import closing

import pytest

from tests.support import provider_rules
from tests.support.model import fenced
from tests.support.programs import evaluator_problem, scoring
from tests.support.providers import Providers

KEYS = {f"{each}_API_KEY": "key-0123456789" for each in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI")}
EVERY_MODEL = pytest.mark.parametrize("name", provider_rules.RULES)


@pytest.fixture
def server(name):
    with closing(Providers(provider_rules.RULES[name])) as strict:
        yield strict


@pytest.fixture
def search(rpc, tmp_path, name, server):
    """Runs a search to its end, one evaluation for each reply, and returns its summary and its notices."""

    def run(*script, budget=None, seed=None, **settings):
        server.script += script
        ref = rpc.call(
            "start",
            problem=evaluator_problem(tmp_path, seed=seed or scoring(0)),
            budget={"iterations": len(script), **(budget or {})},
            models=[{"name": name, "apiBase": server.url, **settings}],
            environment=KEYS,
            search="topk",
        )["ref"]
        summary = rpc.call("finish", ref=ref)
        return summary, [each["text"] for each in rpc.history(ref) if each["type"] == "notice"]

    return run


def answer(score, **more):
    return {"text": fenced(scoring(score)), **more}


@EVERY_MODEL
def test_nothing_is_sent_that_was_not_set(search, server, name):
    summary, notices = search(answer(1))
    assert (summary["best"]["valScore"], server.refusals, notices) == (1, [], [])
    if not name.startswith("gemini"):  # for these litellm sends the temperature that Google asks for
        assert "temperature" not in server.requests[0]["body"]


@EVERY_MODEL
def test_a_refused_parameter_is_dropped_or_renamed_once_and_that_is_said(search, server):
    settings = {"temperature": 0.3, "topP": 0.95, "reasoningEffort": "high", "maxTokens": 3000}
    summary, notices = search(answer(1), answer(2), **settings)
    assert (summary["state"], summary["best"]["valScore"]) == ("done", 2)
    assert len(set(server.refusals)) == len(server.refusals)
    assert all(any(refusal[:30] in each for each in notices) for refusal in server.refusals)
    assert provider_rules.reply_limit(server.bodies[-1]) == 3000


@EVERY_MODEL
@pytest.mark.parametrize("effort", [None, "high"])
def test_a_roomy_cap_fails_no_request_and_cuts_no_reply(search, effort):
    long_replies = answer(1, tokens=3500), answer(2, tokens=3500)
    summary, _ = search(*long_replies, budget={"tokens": 500_000}, reasoningEffort=effort)
    assert (summary["spend"]["evaluations"], summary["best"]["valScore"]) == (2, 2)


@EVERY_MODEL
def test_a_tight_cap_is_kept_against_a_dense_prompt_and_an_endless_reply(search):
    summary, _ = search(answer(1, tokens=10**6, prompt_tokens=350), budget={"tokens": 3000}, reasoningEffort="high")
    assert 2000 < summary["spend"]["tokens"] <= 3000


@pytest.mark.parametrize("name", ["gemini/gemini-3.5-flash", "hosted_vllm/qwen"])
def test_any_other_parameter_reaches_the_server(search, server):
    search(answer(1), parameters={"top_k": 17})
    assert '"top_k": 17' in json.dumps(server.bodies[0])


@pytest.mark.parametrize("name", ["team-model", "azure/prod"])
def test_a_server_of_ones_own_gets_a_parameter_that_litellm_would_refuse(search, server):
    search(answer(1), parameters={"thinking": {"type": "disabled"}})
    assert server.bodies[0]["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize("name", ["ollama/llama", "ollama_chat/llama"])
def test_ollama_gets_a_window_that_holds_the_prompt_or_else_says_so(search, server):
    summary, _ = search(answer(1), seed=f"# {'word ' * 8000}\n{scoring(0)}")
    assert summary["best"]["valScore"] == 1
    assert provider_rules.ollama_window(server.bodies[0]) > provider_rules.prompt_tokens(server.bodies[0]) > 10_000
    search(answer(1), seed=f"# {'word ' * 8000}\n{scoring(0)}", parameters={"num_ctx": 2048})
    assert set(server.refusals) == {"the input length exceeds the context length"}


@pytest.mark.parametrize("name", ["team-model"])
def test_a_server_that_cuts_a_prompt_in_silence_is_found_out(search):
    _, (notice,) = search(answer(1, prompt_tokens=4096), seed=f"# {'word ' * 4000}\n{scoring(0)}")
    assert "read 4,096 tokens" in notice
