"""How Claude Code and Codex are started. Each gets a copy of its settings, and cannot change the user's own."""

import json
import math
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from skyd_daemon.agents.coding.meters import ClaudeMeter, CodexMeter, Meter
from skyd_daemon.errors import NeedsUser
from skyd_daemon.secrets import files
from skyd_protocol.errors import Refused
from skyd_protocol.records import hash_of
from skyd_protocol.specs import KnownAgent

_LARGEST_SETTINGS_BYTES = 20 << 20
_SHORTEST_KEY = 20
_REFRESH_TOKENS = ("refreshToken", "refresh_token")
_NOT_COPIED = ("mcp_servers", "mcpServers", "mcpOAuth", "projects")
_NAME_OF_A_KEY = re.compile(r"key|token|secret|password|authorization|headers", re.IGNORECASE)
_FORMATS: dict[str, tuple[Callable[[str], Any], Callable[[Any], str]]] = {
    ".json": (json.loads, json.dumps),
    ".toml": (tomllib.loads, tomli_w.dumps),
}
_SHARE_FOR_ITS_OWN_CAP = 0.5
"""Claude Code stops only once it has passed its cap, so that must leave room for the last request."""


@dataclass(frozen=True)
class Recipe:
    flags: str
    in_sandbox: str
    """The flags that let it run any command. Codex's own sandbox cannot start within ours."""
    without_sandbox: str
    cost_flag: str | None
    """It has one if it works out its own cost."""
    folder_variable: str
    default_folder: str
    settings: tuple[str, ...]
    """The files that are copied. One that is not in the folder may lie beside the default folder."""
    sign_in: str
    meter: type[Meter]

    def line(self, program: str, is_contained: bool, dollars: float) -> str:
        words = [program, self.flags, self.in_sandbox if is_contained else self.without_sandbox]
        if self.cost_flag and dollars < math.inf:
            words.append(f"{self.cost_flag} {dollars * _SHARE_FOR_ITS_OWN_CAP:.4f}")
        return " ".join(words)

    def users_folder(self, environment: Mapping[str, str]) -> Path:
        home = Path(environment.get("HOME") or Path.home())
        return Path(environment.get(self.folder_variable) or home / self.default_folder)

    def copy_settings(self, environment: Mapping[str, str], destination: Path) -> dict[str, str]:
        """Return the keys in the copy, each under a name to show in its place."""
        folder = self.users_folder(environment)
        keys: list[str] = []
        for name in (*self.settings, self.sign_in):
            path = folder / name
            if name.startswith(self.default_folder) and not path.exists():
                path = folder.parent / name
            text = files.read(path, _LARGEST_SETTINGS_BYTES)
            if text and path.suffix in _FORMATS:
                loads, dumps = _FORMATS[path.suffix]
                try:
                    table = _for_the_copy(loads(text))
                except ValueError as error:
                    raise NeedsUser(Refused(f"{path} cannot be read: {error}.")) from None
                keys += _keys_in(table, is_sign_in=name == self.sign_in)
                text = dumps(table)
            if text:
                (destination / name).write_text(text, "utf-8")
        return {f"AGENT_KEY_{hash_of(key)[:4]}": key for key in keys}


def _for_the_copy(value: Any) -> Any:
    """The user's MCP servers would be at its call unattended. Using a refresh token ends it, and signs the user out."""
    if not isinstance(value, dict):
        return value
    kept = {name: _for_the_copy(item) for name, item in value.items() if name not in _NOT_COPIED}
    return kept | {name: "" for name in _REFRESH_TOKENS if name in value}


def _keys_in(value: Any, is_sign_in: bool) -> list[str]:
    if not isinstance(value, dict):
        return []
    texts = {name: item for name, item in value.items() if isinstance(item, str) and len(item) > _SHORTEST_KEY}
    own = [text for name, text in texts.items() if is_sign_in or _NAME_OF_A_KEY.search(name)]
    return own + [key for item in value.values() for key in _keys_in(item, is_sign_in)]


RECIPES = {
    KnownAgent.CLAUDE: Recipe(
        flags=(
            "--print --output-format stream-json --verbose --include-partial-messages --no-session-persistence "
            "--strict-mcp-config --permission-mode acceptEdits --tools Bash,Read,Edit,Write"
        ),
        in_sandbox="""--allowedTools Bash --settings '{"sandbox": {"enabled": false}}'""",
        without_sandbox="",
        cost_flag="--max-budget-usd",
        folder_variable="CLAUDE_CONFIG_DIR",
        default_folder=".claude",
        settings=("settings.json", ".claude.json", "CLAUDE.md"),
        sign_in=".credentials.json",
        meter=ClaudeMeter,
    ),
    KnownAgent.CODEX: Recipe(
        flags="exec --json --skip-git-repo-check",
        in_sandbox="--dangerously-bypass-approvals-and-sandbox",
        without_sandbox="--sandbox workspace-write",
        cost_flag=None,
        folder_variable="CODEX_HOME",
        default_folder=".codex",
        settings=("config.toml", "AGENTS.md"),
        sign_in="auth.json",
        meter=CodexMeter,
    ),
}
