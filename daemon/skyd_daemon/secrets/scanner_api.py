"""What the daemon asks of the scanner about a project's files."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest


class Secret(Struct, frozen=True):
    """`name` is shown in the place of `value`."""

    name: str
    value: str


class File(Struct, frozen=True):
    """`path` starts from the project's root, if the file lies in the project."""

    path: str
    text: str


class FindSecrets(ServiceRequest[list[Secret]], frozen=True):
    """The secrets in these files. `variables` were passed as secrets, so their names need not look it."""

    files: list[File]
    variables: dict[str, str]
