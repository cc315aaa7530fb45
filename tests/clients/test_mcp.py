"""`skyd mcp`, driven by the official SDK's client, and by the one from npm."""

import asyncio
import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from mcp import Client, StdioServerParameters

from skyd.mcp.fitting import Result
from tests.support import installed
from tests.support.functions import FAST, SLOW, wrong

ROOT = Path(__file__).parents[2]
NODE = ROOT / "tests/protocol/node"
MOST_CHARACTERS = 6500

RETURNING = """\
from collections import Counter

def returning_customers(buyer_ids: list[int]) -> list[int]:
    counts = Counter(buyer_ids)
    return {}(buyer for buyer, count in counts.items() if count > 1)
"""


class Agent:
    def __init__(self, client):
        self.client = client
        self.progress = []

    async def once(self, tool, **arguments):
        async def note(_step, _total, message):
            self.progress.append(message)

        result = await self.client.call_tool(tool, arguments, progress_callback=note)
        self.text = result.content[0].text
        assert len(self.text) + len(json.dumps(result.structured_content)) < MOST_CHARACTERS
        assert result.is_error == ("error" in result.structured_content and "verdict" not in result.structured_content)
        return result.structured_content

    async def __call__(self, tool, **arguments):
        result = await self.once(tool, **arguments)
        while "Call `status`" in result.get("next", ""):
            result = await self.once("status", ref=result["ref"])
        return result


@contextlib.asynccontextmanager
async def agent_in(folder, skyd, *flags):
    command, *arguments = skyd.command
    server = StdioServerParameters(command=command, args=[*arguments, "mcp", *flags], env=skyd.environment, cwd=folder)
    async with Client(server) as client:
        yield Agent(client)


@pytest.fixture
def folder(project):
    project.write("pyproject.toml", "")
    project.write("slow.py", SLOW)
    return project.folder


@pytest.mark.slow
async def test_an_agent_takes_a_slow_program_to_an_accepted_patch_and_recovers_by_a_reproducer(skyd, project):
    folder = shutil.copytree(ROOT / "examples/nightly", project.folder, dirs_exist_ok=True)
    file, command = folder / "shop/customers.py", "python nightly.py"
    original = file.read_text()
    async with agent_in(folder, skyd) as agent:
        profile = await agent("profile", command=command)
        assert "shop/customers.py::returning_customers" in [spot["target"] for spot in profile["hotspots"][:3]]
        assert profile["hotspots"][0]["target"] in profile["next"]
        ref = (await agent("evolve", workload=command, manual=True))["ref"]

        unsorted = await agent("submit", ref=ref, source=RETURNING.format("list"))
        assert unsorted["verdict"] == "different"
        assert unsorted["reproducer"] in agent.text
        for ordering, holds in (("list", False), ("sorted", True)):
            file.write_text(f"{original}\n\n{RETURNING.format(ordering)}")
            assert project.passes(unsorted["reproducer"]) == holds
        file.write_text(original)

        mended = await agent("submit", ref=ref, source=RETURNING.format("sorted"))
        assert mended["verdict"] == "faster"
        assert "`submit` your own faster version of shop/" in mended["next"]
        assert file.read_text() == original
        assert skyd.json("status", ref)["selected"]["candidateId"] == "c002"

        accepted = await agent("accept", ref=ref)
    assert accepted["judgement"]["verdict"] == "faster"
    assert "Counter(buyer_ids)" in file.read_text()
    assert agent.progress


@pytest.mark.slow
async def test_it_judges_a_rewrite_and_saved_edits_and_gives_a_ref_for_what_takes_long(skyd, project, folder):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    async with agent_in(folder, skyd, "--wait", "0.05") as agent:
        pending = await agent.once("check", target="slow.py::unique", source=wrong(1))
        assert pending["state"] == "running"
        result = await agent("status", ref=pending["ref"])
        assert (result["verdict"], project.passes(result["reproducer"])) == ("different", True)

        (folder / "slow.py").write_text(FAST)
        result = await agent("check", base="HEAD")
        assert [(row["target"], row["verdict"]) for row in result["changes"]] == [("slow.py::unique", "faster")]

        pending = await agent.once("profile", command="sleep 600")
        assert (await agent("status", ref=pending["ref"], stop=True))["state"] == "stopped"


@pytest.mark.slow
async def test_the_users_model_is_asked_only_by_a_search_and_within_the_users_cap(own_skyd, folder, model):
    own_skyd.start()
    (own_skyd.home / "config.toml").write_text(f"model = 'scripted'\napi-base = '{model.url}'\ntokens = 90000\n")
    held = model.gate()
    model.says(lambda *_: held.wait() and "")
    async with agent_in(folder, own_skyd) as agent:
        manual = (await agent("evolve", target="slow.py::unique", manual=True))["ref"]
        assert not model.requests

        searching = asyncio.create_task(agent("evolve", target="slow.py::unique", tokens=10**9, evaluations=999))
        await asyncio.to_thread(model.arrivals.get, timeout=120)
        searching.cancel()
        await asyncio.to_thread(own_skyd.run, "attach")
        summary = own_skyd.json("status")
        ref = summary["ref"]
        budget = summary["spec"]["budget"]
        assert (summary["state"], budget["tokens"], budget["evaluations"]) == ("stopped", 90000, 20)

        asked = len(model.requests)
        assert (await agent("submit", ref=ref, source=FAST))["verdict"] == "faster"
        assert len(model.requests) == asked
    own_skyd.run("attach", manual)
    assert own_skyd.json("status", manual)["state"] == "stopped"


@pytest.mark.slow
async def test_a_candidate_that_accept_has_refuted_is_recommended_no_more(skyd, project, folder):
    project.write("tidying.py", "def tidy(items):\n    return items\n")
    project.write("slow.py", "from tidying import tidy\n" + SLOW.replace("return kept", "return tidy(kept)"))
    async with agent_in(folder, skyd) as agent:
        ref = (await agent("evolve", target="slow.py::unique", manual=True))["ref"]
        assert "`accept`" in (await agent("submit", ref=ref, source=FAST))["next"]
        project.write("tidying.py", "def tidy(items):\n    return sorted(items)\n")
        assert "is now different" in str((await agent("accept", ref=ref))["error"])
        assert "`accept`" not in (await agent("status", ref=ref))["next"]


async def test_only_accept_writes_and_no_argument_leads_out_of_the_project(skyd, rpc, project, folder, tmp_path):
    (tmp_path / "outside.py").write_text(SLOW)
    (folder / "link.py").symlink_to(tmp_path / "outside.py")
    (folder / "inner").mkdir()
    (folder / "inner/pyproject.toml").touch()
    rewrite = {"target": "slow.py::unique", "source": FAST}
    async with agent_in(folder, skyd) as agent:
        tools = (await agent.client.list_tools()).tools
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
            *("profile", "check", "evolve", "submit", "status")
        }
        assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["accept"]
        names = {name for tool in tools for name in tool.input_schema["properties"]}
        assert names.isdisjoint({"sandbox", "python", "model", "api_base", "agent", "agent_command", "allow_connect"})

        for arguments, reason in (
            (rewrite | {"target": "../outside.py::unique"}, "within the project"),
            (rewrite | {"target": "link.py::unique"}, "within the project"),
            (rewrite | {"tests": [str(tmp_path)]}, "within the project"),
            ({"base": "HEAD", "paths": [".."]}, "within the project"),
            (rewrite | {"env": ["HOME"]}, "may only give a value"),
            (rewrite | {"env": [f"PYTHONPATH={tmp_path}"]}, "may not"),
            ({"target": "slow.py::unique"}, "Give either"),
            (rewrite | {"sandbox": "off"}, "takes no `sandbox`"),
        ):
            assert reason in (await agent("check", **arguments))["error"]["message"]

    ref = project.start()
    async with agent_in(folder / "inner", skyd) as agent:
        for tool, more in (("status", {"stop": True}), ("submit", {"source": FAST}), ("accept", {})):
            assert "no search" in (await agent(tool, ref=ref, **more))["error"]["message"]


@pytest.mark.slow
def test_the_client_from_npm_gets_a_verdict(skyd, folder):
    if not (NODE / "node_modules/@modelcontextprotocol").exists():
        installed.lacking("The client is not installed; `make test` installs it")
    call = {"name": "check", "arguments": {"target": "slow.py::unique", "source": FAST}}
    script = [installed.program("node"), str(NODE / "mcp.mjs"), json.dumps(call)]
    seen = json.loads(skyd.run(*skyd.command, "mcp", "--wait", 150, command=script, cwd=folder).stdout)
    assert (len(seen["tools"]), seen["result"]["structuredContent"]["verdict"]) == (6, "faster")
    assert seen["progress"]


def test_a_result_of_any_size_is_cut_to_fit_but_its_script_is_whole_or_absent():
    record = {"verdict": "different", "changes": [{"target": "a.py::f", "reason": "x" * 5000}] * 500}
    for script in ("assert False\n" * 150, "assert False\n" * 5000):
        result = Result.of(record, ["y" * 900] * 100, "Fix it.", script=script)
        assert len(result.text) + len(json.dumps(result.fields)) < MOST_CHARACTERS
        assert result.text.endswith("Next: Fix it.")
        assert (result.fields["verdict"], result.fields["shortened"]) == ("different", True)
        assert result.fields.get("reproducer") == (script if len(script) < 2000 else None)


def test_the_skill_has_the_name_and_the_description_that_agents_look_for(skyd):
    _, heading, body = skyd.run("mcp", "--skill").stdout.split("---\n", 2)
    fields = yaml.safe_load(heading)
    assert (fields["name"], len(fields["description"]) <= 1024) == ("skyd", True)
    assert "Claim no gain without" in body
