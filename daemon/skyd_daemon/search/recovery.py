"""What the next daemon needs to carry on with a search, if this one dies: its client's variables, less the secrets.

Each running search has a private file, which goes when the search has settled and its results are written.
"""

import contextlib
import logging
from pathlib import Path
from typing import NoReturn

import msgspec

from skyd_daemon.search.resources import ClientLink, SearchResources
from skyd_protocol import events, secrets
from skyd_protocol.records import hash_of
from skyd_protocol.specs import ModelSpec

log = logging.getLogger(__name__)


class RecoveryInfo(msgspec.Struct, frozen=True):
    """`lacking` says what only a client can bring, if the search needs any such thing."""

    ref: str
    lacking: str | None = "its client's settings"
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}

    @property
    def client(self) -> ClientLink:
        return ClientLink(self.environment, self.variables, _nobody, _nobody, _nobody, None)


class RecoveryFiles:
    """Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, ref: str, started: events.Started, resources: SearchResources) -> None:
        """If it cannot be written, a crash only parks the search."""
        client, lacking = resources.client, _lacking(started, resources)
        hidden = secrets.among(client.environment) | secrets.among(client.variables)
        public = (
            {
                name: each
                for name, each in given.items()
                if name not in hidden and secrets.without_keys(each, hidden) == each
            }
            for given in (client.environment, client.variables)
        )
        try:
            self._folder.mkdir(exist_ok=True)
            self._file(ref).write_bytes(msgspec.json.encode(RecoveryInfo(ref, lacking, *(() if lacking else public))))
        except OSError as error:
            log.warning("%s will not outlive a crash: %s", ref, error)

    def drop(self, ref: str) -> None:
        self._file(ref).unlink(missing_ok=True)

    def all(self) -> dict[str, RecoveryInfo]:
        found = {}
        for file in self._folder.glob("*.json"):
            with contextlib.suppress(msgspec.DecodeError):
                carried = msgspec.json.decode(file.read_bytes(), type=RecoveryInfo)
                found[carried.ref] = carried
                continue
            file.unlink()  # the daemon died while writing it
        return found

    def _file(self, ref: str) -> Path:
        return self._folder / f"{hash_of(ref)[:16]}.json"


def _lacking(started: events.Started, resources: SearchResources) -> str | None:
    client = resources.client
    spec, keys = started.spec, secrets.among(client.environment)
    if client.tie is not None:
        return "its script"
    if spec.command and keys:
        return f"its agent's variables, of which {next(iter(keys))} looks secret"
    needed = list(started.problem.passed)
    needed += (name for name in client.environment if any(_reads(each, name, name in keys) for each in spec.models))
    needed += (name for name in resources.secret_variables if name not in secrets.among(client.variables) | keys)
    return f"the secret in {needed[0]}" if needed else None


def _reads(model: ModelSpec, variable: str, is_secret: bool) -> bool:
    """A client sends every provider's key. A server of the user's own is given only its own provider's."""
    provider = (model.provider or model.name.partition("/")[0]).removesuffix("_chat").upper()
    is_own = model.api_base or provider == "OLLAMA"
    is_its = variable.upper().endswith("_PROXY") or variable.startswith((provider, *["OPENAI"] * bool(model.api_base)))
    return variable == model.key_variable or (is_secret and (is_its or not is_own))


async def _nobody(*_: object) -> NoReturn:
    raise AssertionError("a search that calls its client is tied, and is not carried on")
