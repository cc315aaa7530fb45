"""Settings, strongest first: flag, environment, the project's `pyproject.toml`, the user's config file."""

import difflib
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from skyd._transport import home
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import Amount, Cluster, Count, Isolation, Parallel, Price, Seed, Steps, Tolerance

# A cloned project must not be able to redirect keys and code, void a cost cap, or run anything outside the sandbox.
_USER_ONLY = ("api-base", "price", "param", "sandbox", "python", "agent-command", "agent-write", "cluster")
_VARIABLES = {"SKYD_MODEL": "model", "SKYD_API_BASE": "api-base"}
_PROVIDER_VARIABLE = re.compile(
    r"(?!SKYD_).+_(API_KEY|API_TOKEN|API_BASE|API_VERSION|BASE_URL)|(AWS|AZURE|VERTEXAI|OPENAI)_.+|HF_TOKEN"
    r"|ANTHROPIC_AUTH_TOKEN|GOOGLE_APPLICATION_CREDENTIALS|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE",
    re.IGNORECASE,
)
_DURATION = re.compile(r"(?:([\d.]+) ?h)? ?(?:([\d.]+) ?m(?:in)?)? ?(?:([\d.]+) ?s?)?")


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    model: str | None = None
    api_base: str | None = None
    reasoning_effort: str | None = None
    param: dict[str, Any] | None = None
    search: str | None = None
    evaluations: Count | None = None
    time: Amount | None = None
    tokens: Count | None = None
    cost: Amount | None = None
    price: str | None = None
    parallel: Parallel | None = None
    seed: Seed | None = None
    python: str | None = None
    sandbox: Isolation | None = None
    tests: str | tuple[str, ...] | None = None
    tolerance: Tolerance | None = None
    agentic: bool | None = None
    agentic_steps: Steps | None = None
    bandit: bool | None = None
    agent_command: str | None = None
    agent_timeout: Amount | None = None
    agent_write: str | tuple[str, ...] | None = None
    cluster: Cluster | None = None


def listed(setting: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (setting,) if isinstance(setting, str) else setting or ()


def load(near: Path, flags: dict[str, Any]) -> Settings:
    """`near` is the file being worked on; `flags` are by their Python names, and None where not given."""
    values = _users_own()
    if project := next((file for each in near.parents if (file := each / "pyproject.toml").is_file()), None):
        table = _read(project).get("tool", {}).get("skyd", {})
        ours = _checked(table, f"under [tool.skyd] in {project}")
        refuse_users_own(ours, str(project))
        values |= ours
    values |= {key: os.environ[name] for name, key in _VARIABLES.items() if os.environ.get(name)}
    return msgspec.convert(values | _flags(flags), Settings)


def is_sandbox_off() -> bool:
    return _users_own().get("sandbox") is Isolation.OFF


def _users_own() -> dict[str, Any]:
    file = home.config_file()
    return _checked(_read(file), f"in {file}")


def refuse_users_own(keys: Iterable[str], where: str) -> None:
    if key := next((each for each in keys if each in _USER_ONLY), None):
        raise InvalidParams(
            f"{where} sets {key}, which a project may not. Pass --{key}, or move it to {home.config_file()}."
        )


def from_flags(flags: dict[str, Any]) -> Settings:
    return msgspec.convert(_flags(flags), Settings)


def from_editor(table: Any) -> dict[str, Any]:
    """An editor's settings as flags. Editors send a setting that is not set as null or as empty text."""
    given = {key: each for key, each in table.items() if each not in (None, "")} if isinstance(table, dict) else table
    return _checked(given or {}, "in the editor's settings for skyd")


def checked_url(api_base: str | None) -> str | None:
    if api_base and not re.match(r"https?://[^/@?]+(/|$)(?!.*[?&][\w-]*(key|token|secret)=)", api_base, re.I):
        raise InvalidParams("The API base must be a URL without a password or key, such as http://127.0.0.1:8080/v1.")
    return api_base or None


def checked_price(text: str | None) -> Price | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r" *(\d{0,9}\.?\d+) *, *(\d{0,9}\.?\d+) *", text)):
        raise InvalidParams(
            f"{text!r} will not do for a price. Give dollars for a million tokens in and out, as 0.25,2."
        )
    return Price(float(match[1]), float(match[2]))


def _flags(flags: dict[str, Any]) -> dict[str, Any]:
    """A script may give NumPy's numbers."""
    given = {key: value for key, value in flags.items() if value is not None}
    return _checked({key: value.item() if hasattr(value, "item") else value for key, value in given.items()}, None)


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InvalidParams(f"Cannot read {path} as TOML in UTF-8: {error}. Fix that file.") from error


def _checked(table: Any, where: str | None) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InvalidParams(f"The settings {where} must be a table of `key = value` lines.")
    known = Settings.__struct_encode_fields__
    checked = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            fix = f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(known)}."
            raise InvalidParams(f"There is no setting {written!r}, as {where}. {fix}")
        try:
            checked[key] = _parsed(key, value)
            checked[key] = getattr(msgspec.convert({key: checked[key]}, Settings, strict=False), key.replace("-", "_"))
        except ValueError as error:
            name = f"{written} {where}" if where else f"--{key}"
            why = "Give a scheduler's address, such as tcp://10.0.0.5:8786" if key == "cluster" else str(error)
            raise InvalidParams(f"{value!r} will not do for {name}: {why.partition(' - at ')[0]}.") from error
    return checked


def _parsed(key: str, value: Any) -> Any:
    """A setting that was typed as text."""
    if key in ("time", "agent-timeout") and isinstance(value, str):
        return seconds(value)
    if key == "param" and isinstance(value, list | tuple):
        return dict(map(_parameter, value))
    return value


def _parameter(text: object) -> tuple[str, Any]:
    """A value is JSON if it reads as JSON, and else text."""
    name, is_pair, value = str(text).partition("=")
    if not (name and is_pair):
        raise InvalidParams("Write NAME=VALUE, such as top_p=0.9")
    try:
        return name, msgspec.json.decode(value)
    except msgspec.DecodeError:
        return name, value


def seconds(text: str) -> float:
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not any(match.groups()):
        raise InvalidParams("Write a time such as 90s, 10m or 1h30m")
    return sum(float(amount) * unit for amount, unit in zip(match.groups(), (3600, 60, 1), strict=True) if amount)


def provider_environment() -> dict[str, str]:
    """The keys and proxy settings that travel with a search which has a model."""
    return {name: value for name, value in os.environ.items() if _PROVIDER_VARIABLE.fullmatch(name)}


def interpreter(chosen: str | None, near: Path) -> str:
    """The one named, else the active virtual environment's, else the nearest one's, else skyd's own."""
    if chosen:
        named = Path(chosen).expanduser()
        found = shutil.which(named / "bin" / "python" if named.is_dir() else named)
        if not found:
            raise InvalidParams(
                f"There is no Python at {chosen}. Give --python an interpreter or a virtual environment."
            )
        return os.path.abspath(found)
    nearby = [each / name for each in near.parents for name in (".venv", "venv")]
    # Conda's base environment is active in many shells without being any project's, so it comes last.
    for folder in (os.environ.get("VIRTUAL_ENV"), *nearby, os.environ.get("CONDA_PREFIX")):
        if folder and (python := Path(folder, "bin", "python")).exists():
            return os.path.abspath(python)
    return sys.executable
