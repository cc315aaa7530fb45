"""How Claude Code and Codex are started. Each gets a copy of its settings, and cannot change the user's own."""

import json
import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skyd_daemon.agents.coding.meters import ClaudeMeter, CodexMeter, Meter
from skyd_daemon.secrets import files
from skyd_protocol.specs import KnownAgent

_LARGEST_SETTINGS_BYTES = 20 << 20
_SHORTEST_KEY = 20
_REFRESH_TOKENS = ("refreshToken", "refresh_token")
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
            words.append(f"{self.cost_flag} {shlex.quote(f'{dollars * _SHARE_FOR_ITS_OWN_CAP:.4f}')}")
        return " ".join(words)

    def users_folder(self, environment: Mapping[str, str]) -> Path:
        home = Path(environment.get("HOME") or Path.home())
        return Path(environment.get(self.folder_variable) or home / self.default_folder)

    def copy_settings(self, environment: Mapping[str, str], destination: Path) -> dict[str, str]:
        """Return the keys in the copy, each under a name to show in its place."""
        folder = self.users_folder(environment)
        for name in self.settings:
            beside = folder.parent / name if name.startswith(self.default_folder) else folder / name
            if text := files.read(folder / name, _LARGEST_SETTINGS_BYTES) or files.read(
                beside, _LARGEST_SETTINGS_BYTES
            ):
                (destination / name).write_text(text, "utf-8")

        keys: dict[str, str] = {}

        def without_refresh_token(table: dict[str, Any]) -> dict[str, Any]:
            """Using one ends it, which would sign the user out."""
            keys.update({name: key for name, key in table.items() if isinstance(key, str) and len(key) > _SHORTEST_KEY})
            return table | {name: "" for name in _REFRESH_TOKENS if name in table}

        try:
            sign_in = json.loads((folder / self.sign_in).read_bytes(), object_hook=without_refresh_token)
        except (OSError, ValueError):  # it may have a key in the environment, or will say that it has none
            return keys
        (destination / self.sign_in).write_text(json.dumps(sign_in))
        return keys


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
