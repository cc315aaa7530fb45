"""Words an error's fix for a script, which gives keyword arguments where the command line gives flags."""

import contextlib
from collections.abc import Iterator

from skyd_protocol.errors import SkydError
from skyd_protocol.fixes import Advice, Fix, MoveSetting, Setting, TurnSandboxOff

_LIST_ARGUMENTS = ("allow_write", "env")


@contextlib.contextmanager
def worded_for_scripts() -> Iterator[None]:
    """Reword the fix of any error that the block raises."""
    try:
        yield
    except SkydError as error:
        if error.fix:
            error.args = (error.cause, Advice((_for_script(error.fix),), refers_to_cause=True))
        raise


def _for_script(fix: Fix) -> str:
    match fix:
        case Advice():
            return fix.worded(_as_argument)
        case MoveSetting():
            return f"Pass {_as_argument(Setting(fix.name))}, or move it to {fix.config_file}."
        case TurnSandboxOff():
            return 'Install bubblewrap, or pass sandbox="off".'
    return str(fix)


def _as_argument(setting: Setting) -> str:
    name = setting.name.replace("-", "_")
    if not setting.value:
        return f"the {name} argument"
    if name in _LIST_ARGUMENTS:
        return f'{name}=["{setting.value}"]'
    return f"{name}={setting.value}"
