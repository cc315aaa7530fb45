"""What a provider's failures come to: a wait that viewers see, or its own words and the remedy."""

import json
from contextlib import closing

import pytest
from msgspec.structs import replace

from skyd._requests import models as _models
from skyd._requests.settings import Settings
from skyd_daemon.agents.gateway_api import Failure, FailureKind
from skyd_daemon.agents.retries import Retries
from skyd_daemon.errors import NeedsUser
from skyd_protocol.specs import ModelSpec
from tests.support.model import fenced
from tests.support.programs import evaluator_problem, scoring
from tests.support.providers import Providers
from tests.support.socks import SocksProxy
from tests.support.wire import RpcError

GOOD = fenced(scoring(5))
KEYS = {f"{each}_API_KEY": "key-0123456789" for each in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI")}
AWS = {"AWS_ACCESS_KEY_ID": "id-0123", "AWS_SECRET_ACCESS_KEY": "key-0123", "AWS_REGION_NAME": "us-east-1"}
CLAUDE, GEMINI = "anthropic/claude-haiku-4-5", "gemini/gemini-3.5-flash"


@pytest.fixture
def server():
    with closing(Providers()) as provider:
        yield provider


@pytest.fixture
def start(rpc, tmp_path, server):
    def starting(name, *script, environment=KEYS, **settings):
        server.script += script
        models = [{"name": name, "apiBase": server.url, **settings}]
        more = {"budget": {"evaluations": 1}, "models": models, "environment": environment}
        return rpc.call("start", problem=evaluator_problem(tmp_path), **more)["ref"]

    return starting


def notices(rpc, ref):
    return [each["text"] for each in rpc.history(ref) if each["type"] == "notice"]


def test_an_overload_is_ridden_out_for_five_minutes_and_an_outage_is_not():
    for kind, least, most in ((FailureKind.BUSY, 300, 340), (FailureKind.TRANSIENT, 7, 7)):
        retries = Retries(allowed=3)
        with pytest.raises(NeedsUser, match="Overloaded"):  # noqa: PT012
            while True:
                retries.wait_after(Failure(kind, "Overloaded."))
        assert least <= retries.waited <= most


@pytest.mark.parametrize(
    ("name", "status", "message", "headers", "wait"),
    [
        ("m", 429, "Rate limit reached. Please try again in 20ms.", {}, "0.02"),
        ("m", 429, "Slow down", {"retry-after-ms": "30"}, "0.03"),
        (GEMINI, 429, "You exceeded your quota, check your plan and billing. Please retry in 0.04s.", {}, "0.04"),
        ("m", 429, "Rate limit exceeded. Add credits to raise your limit", {}, "1"),
        ("m", 503, "All API keys are busy", {"retry-after": "0.05"}, "0.05"),
        ("m", 500, "No module named 'flash_attn'", {"retry-after": "0.05"}, "0.05"),
        (CLAUDE, 529, "Overloaded", {"retry-after": "0.05"}, "0.05"),
    ],
)
def test_a_wait_is_read_from_a_header_or_the_body(rpc, start, server, name, status, message, headers, wait):
    ref = start(name, server.error(status, message, headers=headers), GOOD)
    assert rpc.call("finish", ref=ref)["best"]["valScore"] == 5
    (notice,) = notices(rpc, ref)
    assert notice.endswith(f"{message.rstrip('.')}. Trying again in {wait} s.")


@pytest.mark.slow
def test_an_overload_outlasts_the_retries(rpc, start, server):
    busy = server.error(529, "Overloaded", headers={"retry-after": "0"})
    failing = server.error(502, "Bad gateway")
    assert rpc.call("finish", ref=start(CLAUDE, busy, busy, failing, GOOD, retries=1))["best"]["valScore"] == 5


@pytest.mark.parametrize("name", ["m", CLAUDE])
def test_a_reply_that_drips_ends_at_its_timeout(rpc, start, name):
    summary = rpc.call("finish", ref=start(name, {"drip": True}, timeout=0.5, retries=0))
    assert "did not answer in time" in summary["reason"]


@pytest.mark.parametrize(
    ("name", "status", "message", "remedy"),
    [
        ("gpt-5.5", 403, "Project `p` does not have access to model `gpt-5.5`", "Get access to gpt-5.5"),
        ("m", 429, "You exceeded your current quota, please check your plan and billing details", "Add credit"),
        (CLAUDE, 400, "Your credit balance is too low to access the Anthropic API", "Add credit"),
        (CLAUDE, 404, "model: claude-haiku-4-5", "Check the model's name"),
        (GEMINI, 400, "API key not valid. Please pass a valid API key", "Set GEMINI_API_KEY"),
    ],
)
def test_an_error_has_the_providers_words_and_the_remedy(rpc, start, server, name, status, message, remedy):
    reason = rpc.call("finish", ref=start(name, server.error(status, message)))["reason"]
    assert f": {message}. {remedy}" in reason
    assert len(server.requests) == 1


@pytest.mark.slow
def test_expired_aws_credentials_are_named(rpc, start, server):
    server.fallback = {"status": 403, "body": {"message": "The security token included in the request is expired"}}
    reason = rpc.call("finish", ref=start("bedrock/us.anthropic.claude-opus-4-7", environment=AWS))["reason"]
    assert "request is expired. Renew your AWS credentials" in reason


@pytest.mark.slow
def test_a_providers_missing_package_is_named_at_once(rpc, start):
    environment = {"VERTEXAI_PROJECT": "p", "VERTEXAI_LOCATION": "us-central1"}
    ref = start("vertex_ai/gemini-3.5-flash", environment=environment)
    assert "-m pip install" in rpc.call("finish", ref=ref)["reason"]
    assert notices(rpc, ref) == []


@pytest.mark.parametrize(("name", "words"), [("m", "I cannot help"), (CLAUDE, "refusal"), (GEMINI, "SAFETY")])
def test_a_refusal_is_called_one_and_paid_for_twice_at_most(rpc, start, server, name, words):
    summary = rpc.call("finish", ref=start(name, *[{"text": "I cannot help.", "ending": "refusal"}] * 10))
    assert (summary["state"], summary["spend"]["tokens"]) == ("parked", 200)
    assert "declined to answer" in summary["reason"]
    assert words in summary["reason"]


def test_a_parked_search_resumes_at_another_address(skyd, rpc, start, server, model):
    ref = start("m", server.error(401, "Bad key"))
    assert rpc.call("finish", ref=ref)["state"] == "parked"
    model.says(GOOD)
    summary = skyd.json("resume", ref, "--api-base", model.url, "--param", "top_p=0.5")
    assert (summary["best"]["valScore"], summary["spec"]["models"][0]["apiBase"]) == (5, model.url)
    assert model.requests[0]["top_p"] == 0.5


@pytest.mark.slow
def test_anthropics_token_is_sent_as_a_bearers(skyd, server, tmp_path):
    server.script.append(GOOD)
    evaluator = evaluator_problem(tmp_path)["path"]
    flags = ["--model", CLAUDE, "--api-base", server.url, "-i", 1]
    skyd.run("run", evaluator, *flags, env={"ANTHROPIC_AUTH_TOKEN": "token-0123456789"})
    assert "Bearer token-0123456789" in server.requests[0]["headers"]


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "socks5"), ("http_proxy", "socks")])
def test_a_socks_proxy_is_used(rpc, start, server, variable, scheme):
    with closing(SocksProxy(server.server_address[1])) as proxy:
        environment = KEYS | {variable: f"{scheme}://{proxy.address}"}
        for count, name in enumerate(["m", CLAUDE], 1):
            assert rpc.call("finish", ref=start(name, GOOD, environment=environment))["best"]["valScore"] == 5
            assert proxy.connections == count


def test_a_retired_model_is_named_at_the_start_and_by_the_doctor(skyd, rpc, start):
    assert "was retired on" in notices(rpc, start("anthropic/claude-sonnet-4-5"))[0]
    models = [{"name": "anthropic/claude-sonnet-4-5"}]
    assert "was retired on" in json.dumps(rpc.call("diagnose", python=skyd.command[0], models=models, environment=KEYS))


@pytest.mark.parametrize(
    "parameter", ["api_base", "api_key", "n", "max_completion_tokens", "num_predict", "extra_body"]
)
def test_a_parameter_cannot_redirect_a_call_or_pass_a_cap(start, parameter):
    with pytest.raises(RpcError, match=parameter):
        start("m", parameters={parameter: 1})


def test_a_dearer_tier_is_reserved_at_its_own_price(skyd, rpc):
    def price(**parameters):
        models = [{"name": "gpt-5.4", "parameters": parameters}]
        return rpc.call("diagnose", python=skyd.command[0], models=models, environment=KEYS)[-1]["text"]

    assert price() == price(service_tier="flex") != price(service_tier="priority")
    assert price(service_tier="unheard-of").startswith("Unknown")


def test_another_model_on_resuming_has_the_same_server_and_key():
    routed = ModelSpec("vendor/typo", "http://127.0.0.1:1", key_variable="ROUTER_KEY", provider="openai", max_tokens=9)
    assert _models.with_settings([routed], Settings(model="openai/oss")) == (replace(routed, name="openai/oss"),)
    assert _models.with_settings([routed], Settings(model="gpt-5.5", api_base="")) == (
        ModelSpec("gpt-5.5", max_tokens=9),
    )
