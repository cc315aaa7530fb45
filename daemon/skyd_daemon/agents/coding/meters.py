"""Reads what Claude Code and Codex have spent and said, from the lines of JSON that they write while they run."""

import abc
import contextlib
import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from skyd_daemon.agents.coding.workspace import Workspace

_LONGEST_LINE_BYTES = 16 << 20


class Tokens(NamedTuple):
    """`prompt` counts those that came from a cache too."""

    prompt: int = 0
    reply: int = 0


class Meter(abc.ABC):
    def __init__(self, workspace: Workspace) -> None:
        self.requests: dict[object, Tokens] = {}
        self.reported: Tokens | None = None
        """The agent's own total, once it has ended."""
        self.cost_usd: float | None = None
        self.has_met_own_cap = False
        self.said = ""
        """Its last words, or why it has failed."""
        self._workspace = workspace
        self._positions: Counter[Path] = Counter()

    @property
    def tokens(self) -> Tokens:
        counted = Tokens(*map(sum, zip(*self.requests.values(), strict=True)))
        return max(counted, self.reported or counted, key=sum)

    @property
    def largest_request(self) -> Tokens:
        return max(self.requests.values(), key=sum, default=Tokens())

    def update(self) -> None:
        """Read the lines that are new. Call it in a thread."""
        for path in filter(self._workspace.holds, self._files()):
            with path.open("rb") as file:
                file.seek(self._positions[path])
                while (line := file.readline(_LONGEST_LINE_BYTES)).endswith(b"\n") or len(line) == _LONGEST_LINE_BYTES:
                    self._positions[path] += len(line)
                    with contextlib.suppress(
                        ValueError, LookupError, TypeError, AttributeError
                    ):  # another kind of line
                        self._read(json.loads(line), path)

    def _files(self) -> list[Path]:
        return [self._workspace.stdout]

    @abc.abstractmethod
    def _read(self, record: Any, path: Path) -> None: ...


class ClaudeMeter(Meter):
    def _read(self, record: Any, path: Path) -> None:
        match record:
            case {"event": {"type": "message_start", "message": {"id": name, "usage": usage}}}:
                prompt = sum(
                    int(usage.get(f"{kind}input_tokens") or 0) for kind in ("", "cache_read_", "cache_creation_")
                )
                self.requests[name] = Tokens(prompt, int(usage["output_tokens"]))
            case {"event": {"type": "message_delta", "usage": usage}}:
                latest = next(reversed(self.requests), None)
                self.requests[latest] = self.requests[latest]._replace(reply=int(usage["output_tokens"]))
            case {"type": "result"}:
                self.said = str(record.get("result") or " ".join(record.get("errors") or ()))
                self.has_met_own_cap = record.get("subtype") == "error_max_budget_usd"
                self.cost_usd = float(record["total_cost_usd"])
                models = record["modelUsage"].values()
                kinds = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
                prompt = sum(int(model.get(kind, 0)) for model in models for kind in kinds)
                self.reported = Tokens(prompt, sum(int(model["outputTokens"]) for model in models))


class CodexMeter(Meter):
    """Its output has only the total, at the end. The record that it keeps of its conversation has each request."""

    def _files(self) -> list[Path]:
        return [self._workspace.stdout, *self._workspace.settings.glob("sessions/*/*/*/*.jsonl")]

    def _read(self, record: Any, path: Path) -> None:
        match record:
            case {"payload": {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}}:
                self.requests[path, total["total_tokens"]] = _tokens_in(last)
            case {"type": "turn.completed", "usage": usage}:
                self.reported = _tokens_in(usage)
            case {"item": {"type": "agent_message", "text": said}} | {
                "type": "turn.failed",
                "error": {"message": said},
            }:
                self.said = str(said)


def _tokens_in(usage: Any) -> Tokens:
    return Tokens(int(usage["input_tokens"]), int(usage["output_tokens"]))
