"""Reads and checks the user's settings.

The strongest source comes first: a flag, the environment, the project's `pyproject.toml`, the user's config file.
"""

import difflib
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from skyd._transport import home
from skyd_protocol import projects
from skyd_protocol.context import is_start_up_variable, is_variable_name
from skyd_protocol.errors import InvalidParams
from skyd_protocol.fixes import MoveSetting, Setting, advice
from skyd_protocol.specs import (
    ANY_FUNCTION,
    Amount,
    Cluster,
    Count,
    Isolation,
    KnownAgent,
    Parallel,
    Seed,
    Steps,
    Tolerance,
    VariableSource,
)

# A cloned project must not be able to redirect keys and code, void a cost cap, or run anything outside the sandbox.
_USER_ONLY = (
    *("api-base", "price", "param", "sandbox", "python"),
    *("agent", "agent-command", "agent-write", "cluster", "allow-connect"),
)
_ENVIRONMENT_VARIABLES = {"SKYD_MODEL": "model", "SKYD_API_BASE": "api-base"}
_DURATION = re.compile(r"(?:([\d.]+) ?h)? ?(?:([\d.]+) ?m(?:in)?)? ?(?:([\d.]+) ?s?)?")


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    """Every setting, with None for one that is not set. Files and flags spell the names with hyphens."""

    model: str | None = None
    api_base: str | None = None
    reasoning_effort: str | None = None
    param: dict[str, Any] | None = None
    context_window: Count | None = None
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
    env: tuple[str, ...] | None = None
    setup: str | None = None
    assume: dict[str, tuple[str, ...]] | None = None
    """By the function that they are for. Those of the flag are under the empty text."""
    allow_connect: str | tuple[str, ...] | None = None
    agentic: bool | None = None
    agentic_steps: Steps | None = None
    bandit: bool | None = None
    agent: KnownAgent | None = None
    agent_command: str | None = None
    agent_timeout: Amount | None = None
    agent_write: str | tuple[str, ...] | None = None
    cluster: Cluster | None = None


def load(near: Path, flags: dict[str, Any]) -> Settings:
    """Merge the settings from every source.

    `near` is the file being worked on. `flags` go by their Python names, and are None where they were not given.
    """
    values = merged(_user_settings(), _project_settings(near.parent), _environment_settings(), _checked_flags(flags))
    return msgspec.convert(values, Settings)


def merged(*tables: Mapping[str, Any]) -> dict[str, Any]:
    """Merge checked settings, the strongest last. The entries of `env` and of `assume` add up."""
    values: dict[str, Any] = {}
    for table in tables:
        entries = (*values.get("env", ()), *table.get("env", ()))
        assumptions = dict(values.get("assume", {}))
        for function, conditions in table.get("assume", {}).items():
            assumptions[function] = (*assumptions.get(function, ()), *conditions)
        values |= table
        if assumptions:
            values["assume"] = assumptions
        if entries:
            values["env"] = entries
    return values


def env_in_files(near: Path) -> dict[VariableSource, tuple[str, ...]]:
    """Return the `env` entries of each file of settings, the strongest first."""
    return {
        VariableSource.PROJECT: _project_settings(near.parent).get("env", ()),
        VariableSource.USER: _user_settings().get("env", ()),
    }


def from_flags(flags: dict[str, Any]) -> Settings:
    """Return only the settings that the flags give."""
    return msgspec.convert(_checked_flags(flags), Settings)


def from_editor(table: Any) -> dict[str, Any]:
    """Check an editor's settings, and return them as flags. Editors send null or "" for a setting that is not set."""
    if isinstance(table, dict):
        table = {key: value for key, value in table.items() if value not in (None, "")}
    return _checked_table(table or {}, "in the editor's settings for skyd")


def is_sandbox_off() -> bool:
    """Return whether the user's config file turns the sandbox off."""
    return _user_settings().get("sandbox") is Isolation.OFF


def refuse_user_only(table: Mapping[str, Any], where: str) -> None:
    """Refuse the settings that only the user may set. `where` names the untrusted source of the checked `table`."""
    for key in table:
        if key in _USER_ONLY:
            fix = MoveSetting(key, str(home.config_file()))
            raise InvalidParams(f"{where} sets {key}, which a project may not.", fix)
    for entry in table.get("env", ()):
        name, equals_sign, _ = entry.partition("=")
        fix = MoveSetting("env", str(home.config_file()))
        if not equals_sign:  # no rule can tell from its name that a variable holds no secret
            raise InvalidParams(f"{where} passes on your variable {name}, and a project may only give a value.", fix)
        if is_start_up_variable(name):
            raise InvalidParams(f"{where} sets the variable {name}, which a project may not.", fix)


def as_tuple(setting: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """Return the values of a setting that may be one string or a list of them."""
    if isinstance(setting, str):
        return (setting,)
    return setting or ()


def parse_duration(text: str) -> float:
    """Return the seconds in a text such as `1h30m`. A bare number is seconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not any(match.groups()):
        raise InvalidParams("Write a time such as 90s, 10m or 1h30m")
    hours, minutes, seconds = (float(amount or 0) for amount in match.groups())
    return hours * 3600 + minutes * 60 + seconds


def interpreter(chosen: str | None, near: Path) -> str:
    """Return the Python that runs the user's code.

    That is the `chosen` one, or the active virtual environment's, or that of the one nearest to the file `near`, or
    else skyd's own.
    """
    if chosen:
        path = Path(chosen).expanduser()
        executable = shutil.which(path / "bin" / "python" if path.is_dir() else path)
        if not executable:
            fix = advice("Give ", Setting("python"), " an interpreter or a virtual environment.")
            raise InvalidParams(f"There is no Python at {chosen}.", fix)
        return os.path.abspath(executable)
    nearby = [folder / name for folder in near.parents for name in (".venv", "venv")]
    active = os.environ.get("VIRTUAL_ENV")
    if os.environ.get("PRE_COMMIT") and active == sys.prefix:  # pre-commit activates the one that it has made for skyd
        active = None
    # Conda's base environment is active in many shells without being any project's, so it comes last.
    for environment in (active, *nearby, os.environ.get("CONDA_PREFIX")):
        if environment and Path(environment, "bin", "python").exists():
            return os.path.abspath(Path(environment, "bin", "python"))
    return sys.executable


def _user_settings() -> dict[str, Any]:
    file = home.config_file()
    return _checked_table(_read_toml(file), f"in {file}")


def _project_settings(folder: Path) -> dict[str, Any]:
    file = projects.settings_file(folder)
    if not file:
        return {}
    table = _read_toml(file).get("tool", {}).get("skyd", {})
    values = _checked_table(table, f"under [tool.skyd] in {file}")
    refuse_user_only(values, str(file))
    return values


def _environment_settings() -> dict[str, Any]:
    return {key: os.environ[name] for name, key in _ENVIRONMENT_VARIABLES.items() if os.environ.get(name)}


def _checked_flags(flags: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for name, value in flags.items():
        if value is not None:
            given[name] = value.item() if hasattr(value, "item") else value  # a script may give NumPy's numbers
    return _checked_table(given, where=None)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InvalidParams(f"Cannot read {path} as TOML in UTF-8: {error}. Fix that file.") from error


def _checked_table(table: Any, where: str | None) -> dict[str, Any]:
    """Return a table of settings with hyphenated keys and typed values. `where` is None for flags."""
    if not isinstance(table, dict):
        raise InvalidParams(f"The settings {where} must be a table of `key = value` lines.")
    known_keys = Settings.__struct_encode_fields__
    checked = {}
    for written_key, value in table.items():
        key = written_key.replace("_", "-")
        if key not in known_keys:
            similar = difflib.get_close_matches(key, known_keys, 1)
            hint = f"Did you mean {similar[0]!r}?" if similar else f"The settings are: {', '.join(known_keys)}."
            raise InvalidParams(f"There is no setting {written_key!r}, as {where}. {hint}")
        try:
            if key == "assume":
                value = _parse_assumptions(value, ANY_FUNCTION if where else "")
            checked[key] = _typed_value(key, value)
        except ValueError as error:
            name = f"{written_key} {where}" if where else f"--{key}"
            shown = "That" if key == "env" else repr(value)  # it may hold a secret
            raise InvalidParams(f"{shown} will not do for {name}: {_why_invalid(key, error)}.") from error
    return checked


def _typed_value(key: str, value: Any) -> Any:
    """Convert a value, which may have been typed as text, to its setting's type. Raises `ValueError` if it cannot."""
    if key in ("time", "agent-timeout") and isinstance(value, str):
        value = parse_duration(value)
    elif key == "param" and isinstance(value, list | tuple):
        value = dict(_parse_parameter(text) for text in value)
    elif key == "env":
        value = _parse_env(value)
    settings = msgspec.convert({key: value}, Settings, strict=False)
    return getattr(settings, key.replace("-", "_"))


def _why_invalid(key: str, error: ValueError) -> str:
    if key == "cluster":  # msgspec would quote the regular expression
        return "Give a scheduler's address, such as tcp://10.0.0.5:8786"
    return str(error).partition(" - at ")[0]  # msgspec ends with the value's path, which the caller has named already


def _parse_env(value: Any) -> list[str]:
    """Parse NAME or NAME=VALUE, a list of those, or a table of values."""
    if isinstance(value, dict):
        if not all(isinstance(each, str | int | float) and not isinstance(each, bool) for each in value.values()):
            raise InvalidParams("Write each value as text")
        value = [f"{name}={each}" for name, each in value.items()]
    entries = list(value) if isinstance(value, list | tuple) else [value]
    for entry in entries:
        if not isinstance(entry, str) or not is_variable_name(entry.partition("=")[0]):
            raise InvalidParams("Write NAME or NAME=VALUE, such as REGION=eu")
        entry.encode()  # bytes that are not UTF-8 cannot be sent, and this raises a `ValueError` for them
    return entries


def _parse_assumptions(value: Any, default_function: str) -> dict[str, Any]:
    """Parse a condition, a list of them, or a table that has either for each function."""
    table = value if isinstance(value, dict) else {default_function: value}
    return {
        function: [conditions] if isinstance(conditions, str) else conditions for function, conditions in table.items()
    }


def _parse_parameter(text: object) -> tuple[str, Any]:
    """Parse `NAME=VALUE`. The value is read as JSON if it can be, and otherwise as text."""
    name, equals_sign, value = str(text).partition("=")
    if not (name and equals_sign):
        raise InvalidParams("Write NAME=VALUE, such as top_p=0.9")
    try:
        return name, msgspec.json.decode(value)
    except msgspec.DecodeError:
        return name, value
