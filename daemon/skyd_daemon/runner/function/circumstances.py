"""Sets up the unusual circumstances that an input can ask for, such as a failing callee or every log level on.

Some code is reached by no choice of arguments. An input's recipe can therefore name circumstances too (`wire.py` lists
them), and both versions are called under the same ones.
"""

import contextlib
from collections.abc import Iterator

from ..effects.logs import Logs
from ..repeatable.clock import CLOCK
from ..wire import FAULT, FORCE, JUMPING_CLOCK, VERBOSE, Message
from . import probes
from .load import LoadedFunction
from .probes import Detour


@contextlib.contextmanager
def applied(
    circumstances: Message, target: LoadedFunction, logs: Logs, probe: probes.Probe | None = None
) -> Iterator[Detour]:
    """Apply the circumstances within this block. Give a `probe` if the probed code is installed already."""
    detour = Detour(circumstances, vars(target.module))
    with contextlib.ExitStack() as stack:
        if VERBOSE in circumstances:
            stack.enter_context(logs.verbose())
        if JUMPING_CLOCK in circumstances:
            stack.enter_context(CLOCK.jumping())
        if FAULT in circumstances or FORCE in circumstances:
            if probe is None:
                probe = stack.enter_context(probes.installed(target))
            probe.detour = detour
            stack.callback(setattr, probe, "detour", None)
        yield detour
