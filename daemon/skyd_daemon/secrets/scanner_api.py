"""The requests with which the daemon has the scanner process find a project's secrets, and the files without any."""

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


class ListVisibleFiles(ServiceRequest[list[str]], frozen=True):
    """Return the files that a model may see, by their paths from the root. Raises `Refused` if git fails."""

    root: str
    hidden: list[str]
