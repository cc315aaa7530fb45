"""Lets the next daemon carry on with a search if this one dies.

The journal has all of a search but its client's environment variables. Those that are not secret go into a private
file, which is deleted once the search has settled and its results are written.
"""

import logging
from pathlib import Path
from typing import NoReturn

import msgspec

from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol import events, secrets
from skyd_protocol.records import Operator, OutcomeKind, Stage, Usage, hash_of
from skyd_protocol.specs import ModelSpec

log = logging.getLogger(__name__)


def abandon_attempts(ledger: Ledger, reason: str) -> list[events.Event]:
    """Return the events that end each attempt that the journal still has in flight, as it does after a crash.

    An attempt that was waiting for a model has probably been charged for the call, so that is recorded as lost.
    """
    closing_events: list[events.Event] = []
    for number in ledger.population.in_flight:
        lost = _usage_at_risk(ledger, number)
        if lost.tokens:
            closing_events.append(events.CallLost(number, lost))
        closing_events.append(events.AttemptEnded(number, OutcomeKind.ABORTED, reason))
    return closing_events


def _usage_at_risk(ledger: Ledger, attempt: int) -> Usage:
    """Return what an attempt's unanswered call may have cost. Not every call is recorded, so this may be a guess."""
    if attempt in ledger.unanswered_calls:
        return ledger.unanswered_calls[attempt]
    action = ledger.population.in_flight[attempt]
    if ledger.population.stage(attempt) is Stage.WRITING and action.operator != Operator.INJECT:
        return ledger.costliest_attempt
    return Usage()


class RecoveryInfo(msgspec.Struct, frozen=True):
    """The contents of a search's recovery file. The defaults describe a search whose file is missing."""

    ref: str
    lacking: str | None = "its client's settings"
    """What the search needs that only a client can bring, such as a key. If it needs any such thing, it parks."""
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}

    @property
    def client(self) -> ClientLink:
        """A stand-in for the client that started the search."""
        return ClientLink(self.environment, self.variables, _no_client, _no_client, _no_client, tie=None)


class RecoveryFiles:
    """The folder that holds a recovery file for each running search. Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, ref: str, started: events.Started, resources: SearchResources) -> None:
        """Write a search's file. A failure is only logged, since without the file a crash merely parks the search."""
        info = _recovery_info(ref, started, resources)
        try:
            self._folder.mkdir(exist_ok=True)
            self._file(ref).write_bytes(msgspec.json.encode(info))
        except OSError as error:
            log.warning("%s will not outlive a crash: %s", ref, error)

    def delete(self, ref: str) -> None:
        self._file(ref).unlink(missing_ok=True)

    def read_all(self) -> dict[str, RecoveryInfo]:
        """Return the contents of every file, by its search's ref."""
        by_ref = {}
        for file in self._folder.glob("*.json"):
            try:
                info = msgspec.json.decode(file.read_bytes(), type=RecoveryInfo)
            except msgspec.DecodeError:
                file.unlink()  # the daemon died while writing it
            else:
                by_ref[info.ref] = info
        return by_ref

    def _file(self, ref: str) -> Path:
        return self._folder / f"{hash_of(ref)[:16]}.json"


def _recovery_info(ref: str, started: events.Started, resources: SearchResources) -> RecoveryInfo:
    if lacking := _needed_from_client(started, resources):
        return RecoveryInfo(ref, lacking)
    client, hidden = resources.client, resources.secret_variables
    return RecoveryInfo(ref, None, _without(hidden, client.environment), _without(hidden, client.variables))


def _without(hidden: tuple[str, ...], variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in hidden}


def _needed_from_client(started: events.Started, resources: SearchResources) -> str | None:
    """Describe the first thing that the search needs and that cannot be written to a file, if there is one."""
    client, spec = resources.client, started.spec
    if client.tie is not None:
        return "its script"
    keys = secrets.among(client.environment)
    if spec.command and keys:
        return f"its agent's variables, of which {next(iter(keys))} looks secret"

    needed_secrets = list(started.problem.passed)
    for name in client.environment:
        if any(_model_needs_secret(model, name, is_secret=name in keys) for model in spec.models):
            needed_secrets.append(name)
    # These look harmless, so the client has sent them for the code to use, but they hold a secret.
    recognised = secrets.among(client.variables) | keys
    needed_secrets += [name for name in resources.secret_variables if name not in recognised]
    return f"the secret in {needed_secrets[0]}" if needed_secrets else None


def _model_needs_secret(model: ModelSpec, variable: str, is_secret: bool) -> bool:
    """Whether the variable holds a secret that calls to this model may use.

    A client sends the keys of every provider. A server of the user's own is given only its own provider's key.
    """
    if variable == model.key_variable:
        return True
    if not is_secret:
        return False
    provider = (model.provider or model.name.partition("/")[0]).removesuffix("_chat").upper()
    is_own_server = bool(model.api_base) or provider == "OLLAMA"
    if not is_own_server:
        return True
    prefixes = (provider, "OPENAI") if model.api_base else (provider,)
    return variable.startswith(prefixes) or variable.upper().endswith("_PROXY")


async def _no_client(*_: object) -> NoReturn:
    raise AssertionError("a search that calls its client is tied, and is not carried on")
