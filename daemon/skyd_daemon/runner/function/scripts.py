"""The job that runs a script in a process which has imported the function's module. It spares a new interpreter."""

import contextlib
import io
from collections.abc import Iterator

from .. import repeatable
from ..messages.calls import RunScript, ScriptRun
from .load import LoadedFunction

_LONGEST_OUTPUT = 20_000


def run_script(_target: LoadedFunction, job: RunScript) -> Iterator[ScriptRun]:
    repeatable.stop()  # by hand, the script has the real clock and real chance
    output = io.StringIO()
    has_passed = True
    try:
        with contextlib.redirect_stdout(output):
            exec(compile(job.source, "<script>", "exec", dont_inherit=True), {"__name__": "__main__"})
    except SystemExit as error:
        has_passed = not error.code
    except Exception:  # noqa: BLE001 - the user's code
        has_passed = False
    yield ScriptRun(has_passed, output.getvalue()[-_LONGEST_OUTPUT:])
