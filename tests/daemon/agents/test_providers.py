import json
from contextlib import closing

import pytest

from tests.support.functions import wrong
from tests.support.model import Reply, ScriptedModel, fenced
from tests.support.wire import RpcError

KEY = "sk-test-0123456789abcdef"


def test_a_refused_key_parks_at_once_and_is_stored_nowhere(skyd, rpc, project, model):
    ref = project.start(model.says(Reply(f"Bad key {KEY}", status=401)), environment={"OPENAI_API_KEY": KEY})
    parked = rpc.call("finish", ref=ref)
    assert parked["state"] == "parked"
    assert f"{model.url} refused the key in OPENAI_API_KEY" in parked["reason"]
    assert [each["authorization"] for each in model.requests] == [f"Bearer {KEY}"]
    assert KEY not in json.dumps(rpc.history(ref))
    assert not skyd.has_stored(KEY)


def test_a_rate_limit_is_waited_out_where_viewers_see_it(rpc, project, model):
    model.says(Reply("Slow down", status=429, headers={"Retry-After": "0.2"}), fenced(wrong(1)))
    ref = project.start(model)
    assert rpc.call("step", ref=ref)["kind"] == "evaluated"
    (notice,) = [each["text"] for each in rpc.history(ref) if each["type"] == "notice"]
    assert notice.endswith("answered 429: Slow down. Trying again in 0.2 s.")


def test_a_server_that_dies_parks_the_search_until_it_is_resumed(rpc, project):
    with closing(ScriptedModel().says(fenced(wrong(1)))) as first:
        ref = project.start(budget={"evaluations": 2}, models=[first.spec(retries=0)])
        rpc.call("step", ref=ref)
    parked = rpc.call("finish", ref=ref)
    assert (parked["state"], parked["spend"]["evaluations"]) == ("parked", 1)
    assert "cannot be reached" in parked["reason"]
    with closing(ScriptedModel(first.port).says(fenced(wrong(2)))):
        rpc.call("resume", ref=ref)
        assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 2


def test_a_model_that_leads_nowhere_is_refused_before_the_search_starts(project):
    with pytest.raises(RpcError, match=r"No provider is known for the model 'mystery'.*--api-base"):
        project.start(models=[{"name": "mystery"}])
