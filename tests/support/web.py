"""Runs `skyd web`."""

import contextlib
import json
import signal


@contextlib.contextmanager
def served(skyd, *arguments):
    """Gives the address, with its token."""
    with skyd.spawn("web", *arguments, "--port", 0, "--json") as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors) == (0, "")
