"""The gateway against each provider's wire format. A proxy catches whatever is sent anywhere but to the endpoint."""

import json
import re
from contextlib import closing

import pytest

from tests.support.functions import WRONG
from tests.support.model import fenced
from tests.support.programs import evaluator_problem, scoring
from tests.support.providers import Providers

KEYS = {f"{each}_API_KEY": f"key-of-{each.lower()}-0123456789" for each in ("OPENAI", "ANTHROPIC", "GEMINI", "OLLAMA")}
TOO_LONG = {
    "openai": "This model's maximum context length is 8192 tokens.",
    "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
    "gemini": "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
    "ollama": "the input length exceeds the context length",
}
PRICED = ["openai/gpt-4o", "anthropic/claude-haiku-4-5", "gemini/gemini-3.5-flash"]


@pytest.fixture(scope="module")
def proxy():
    with closing(Providers()) as trap:
        yield trap


class Route:
    def __init__(self, name, rpc, server, ref):
        self.name, self.server, self.ref = name, server, ref
        self.provider = re.match("[a-z]+", name)[0]
        self.variable = f"{self.provider.upper()}_API_KEY"
        self._rpc = rpc

    def step(self, *script):
        self.server.script += script
        return self._rpc.call("step", ref=self.ref)


@pytest.fixture(params=[*PRICED, "ollama/unlisted", "ollama_chat/unlisted"])
def route(request, rpc, tmp_path, proxy):
    """Keys end as they do when they come from a file. Ollama's usual server is the trap too."""
    environment = {name: f"{key}\r\n" for name, key in KEYS.items()} | {"NO_PROXY": "127.0.0.1"}
    environment |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "OLLAMA_API_BASE"), proxy.url)
    proxy.requests.clear()
    with closing(Providers()) as server:
        models = [{"name": request.param, "apiBase": server.url, "maxTokens": 777}]
        settings = {"models": models, "environment": environment, "systemPrompt": "Be brief."}
        started = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 9}, **settings)
        yield Route(request.param, rpc, server, started["ref"])
    assert proxy.requests == []


def test_a_reply_is_read_and_charged_and_only_its_own_key_is_sent(route):
    candidate = route.step(fenced(scoring(5)))["candidate"]
    assert (candidate["valScore"], candidate["agent"]["tokens"]) == (5, 100)
    assert candidate["agent"]["costUsd"] > 0 if route.name in PRICED else candidate["agent"]["costUsd"] is None
    (request,) = route.server.requests
    assert [name for name, key in KEYS.items() if key in str(request)] == [route.variable]
    assert all(each in request["body"] for each in ("777", "Be brief."))
    assert "cut off at the token limit" in route.step({"text": fenced(scoring(6)), "tokens": 999})["reason"]
    assert "over the context window" in route.step(*[route.server.error(400, TOO_LONG[route.provider])] * 2)["reason"]


def test_a_rate_limit_is_waited_out_and_a_refused_key_parks_unquoted(skyd, rpc, route):
    limited = route.server.error(429, "Slow down", headers={"Retry-After": "0.05"})
    assert route.step(limited, fenced(scoring(5)))["kind"] == "evaluated"
    refused = route.step(route.server.error(401, f"The key {KEYS[route.variable]} is not valid"))
    assert f"{route.server.url} refused the key in {route.variable}" in refused["reason"]
    history = json.dumps(rpc.history(route.ref))
    assert (len(route.server.requests), "Trying again in 0.05 s" in history) == (3, True)
    assert "key-of" not in history + (skyd.home / "daemon.log").read_text()


@pytest.mark.slow
def test_claude_is_told_to_cache_the_start_that_two_prompts_share(rpc, project):
    with closing(Providers()) as server:
        server.script += [fenced(WRONG), fenced(WRONG)]
        models = [{"name": "anthropic/claude-haiku-4-5", "apiBase": server.url}]
        ref = project.start(models=models, environment=KEYS)
        rpc.call("step", ref=ref), rpc.call("step", ref=ref)
    (first_start, first_end), (second_start, second_end) = (body["messages"][0]["content"] for body in server.bodies)
    assert first_start == second_start
    assert first_start["cache_control"] == {"type": "ephemeral"}
    assert first_end != second_end
    assert "cache_control" not in first_end
