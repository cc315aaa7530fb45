"""The request with which the daemon has the scanner process find the secrets in a project's files."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest


class Secret(Struct, frozen=True):
    """A secret value, and the name that is shown in its place."""

    name: str
    value: str


class File(Struct, frozen=True):
    """A text file. If it is inside the project, its path is relative to the project's root."""

    path: str
    text: str


class FindSecrets(ServiceRequest[list[Secret]], frozen=True):
    """Return the secrets in these files and variables. Each variable counts as a secret, whatever its name."""

    files: list[File]
    variables: dict[str, str]
