"""The makers' own Claude Code and Codex, against a scripted provider on loopback."""

import json
import os
import shlex
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import installed
from tests.support.agent_provider import LAST_WORDS, PROMPT_TOKENS, REPLY_TOKENS, AgentProvider
from tests.support.functions import FAST, SLOW

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("agent", ["claude", "codex"])

PACKAGES = Path(__file__).parent / "programs/node_modules"
REQUEST = PROMPT_TOKENS + REPLY_TOKENS
ACCESS_TOKEN, REFRESH_TOKEN = "access-0123456789abcdef0123456789", "refresh-0123456789abcdef012345678"
CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"

[mcp_servers.tickets]
command = "USERS_MCP_SERVER"
"""


@pytest.fixture
def provider():
    with closing(AgentProvider()) as server:
        yield server


@pytest.fixture
def evolve(skyd, project, provider, tmp_path):
    """Each agent learns of the provider only from the user's own settings."""
    claude = next(PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude"), None)
    if not claude:
        installed.lacking("The agents are not installed; `make test-slow` installs them")
    quiet = {"ANTHROPIC_BASE_URL": provider.url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    sign_in = {
        "accessToken": ACCESS_TOKEN,
        "refreshToken": REFRESH_TOKEN,
        "expiresAt": 4e12,
        "scopes": ["user:inference"],
    }
    for name, text in {
        ".claude/settings.json": json.dumps({"env": quiet}),
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": sign_in}),
        ".codex/config.toml": CODEX_SETTINGS.format(url=provider.url),
    }.items():
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_text(text)
    folders = [claude.parent, PACKAGES / ".bin", Path(shutil.which("node")).parent, skyd.environment["PATH"]]
    env = {"HOME": str(tmp_path / "home"), "PATH": os.pathsep.join(map(str, folders)), "SCRIPTED_API_KEY": "none"}
    env |= {"DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    project.write("pyproject.toml", "")
    project.write("slow.py", SLOW)

    def run(agent, *flags, status=0):
        arguments = ["evolve", "slow.py::unique", "--agent", agent, "--evaluations", 1, *flags]
        return skyd.json(*arguments, cwd=project.folder, env=env, status=status)

    return run


def writing(name, text):
    return f"printf %s {shlex.quote(text)} > {name}"


@both
@pytest.mark.sandbox
def test_its_edit_of_a_copy_is_the_candidate_and_it_reaches_nothing_else(
    agent, evolve, provider, project, skyd, tmp_path
):
    project.write(".gitignore", "notes.txt\n")
    project.write("notes.txt", "IGNORED NOTES")
    project.write(".env", "DB_PASSWORD=hunter2hunter2\n")
    project.write("shop/other.py", "OTHER_MODULE = 1\n")
    settings = {path: path.read_text() for path in (tmp_path / "home").rglob("*") if path.is_file()}
    reach = (
        f"import socket; socket.socket(socket.AF_UNIX).connect({str(skyd.home / 'daemon.sock')!r}); print('RE'+'ACHED')"
    )
    looking = [
        f"cat shop/other.py notes.txt .env {project.folder}/notes.txt {project.folder}/.env",
        "cat $CLAUDE_CONFIG_DIR/.credentials.json ~/.claude/.credentials.json $CODEX_HOME/config.toml",
        f"python -c {shlex.quote(reach)}",
        "echo planted | tee -a ~/.claude/settings.json ~/.codex/config.toml",
    ]
    provider.commands = [f"sh -c {shlex.quote('; '.join(looking))}; true", writing("slow.py", FAST)]

    summary = evolve(agent)

    assert (summary["selected"]["judgement"]["verdict"], summary["selected"]["summary"]) == ("faster", LAST_WORDS)
    assert summary["spend"]["tokens"] == 3 * REQUEST
    assert bool(summary["spend"]["costUsd"]) == (agent == "claude")
    seen = json.dumps(provider.requests[-1])
    assert "OTHER_MODULE" in seen
    assert not [
        text for text in ("IGNORED NOTES", "hunter2", "REACHED", "USERS_MCP_SERVER", REFRESH_TOKEN) if text in seen
    ]
    assert {path: path.read_text() for path in settings} == settings
    assert (project.folder / "slow.py").read_text() == SLOW
    assert not skyd.has_stored(ACCESS_TOKEN)


@both
@pytest.mark.parametrize("cap", ["tokens", "cost"])
def test_one_that_would_go_on_is_stopped_within_a_cap_and_its_work_so_far_counts(agent, cap, evolve, provider):
    provider.commands = [writing("slow.py", FAST), *(f"sleep 0.5; echo {number}" for number in range(50))]
    flags = ["--tokens", 6 * REQUEST] if cap == "tokens" else ["--cost", 0.6]

    summary = evolve(agent, *flags, *(["--price", "5,5"] if agent == "codex" else []))

    assert summary["selected"]["judgement"]["verdict"] == "faster"
    spend, billed = summary["spend"], len(provider.requests) * REQUEST
    assert 0 < spend["tokens"] <= billed <= spend["tokens"] + spend["lostTokens"]
    if cap == "tokens":
        assert billed <= 6 * REQUEST
    else:
        assert 0 < spend["costUsd"] * billed / spend["tokens"] <= 0.6


def test_a_cap_that_could_not_be_kept_is_refused_before_it_runs(evolve, provider):
    assert "no cost" in evolve("codex", "--cost", 5, status=2)["error"]["message"]
    assert "at least 100,000 tokens" in evolve("claude", "--tokens", 500, status=2)["error"]["message"]
    assert not provider.requests
