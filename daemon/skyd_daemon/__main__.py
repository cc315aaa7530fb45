"""Runs the daemon in the foreground: `python -m skyd_daemon FOLDER [--for-model]`. Clients start it so, detached.

With `--for-model`, a model is about to be called. litellm takes longer to import than all the rest of a start, so its
process is then started before the daemon imports itself.
"""

import gc
import os
import resource
import sys
from pathlib import Path

from skyd_daemon.execution.template import GATEWAY, Template

# The usual 1,024 would run out before the limit on connections does.
_DESCRIPTORS = 8192


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(hard, _DESCRIPTORS)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def main(folder: Path, is_for_model: bool) -> None:
    gc.disable()  # imports make no garbage
    _raise_descriptor_limit()
    os.umask(0o077)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    gateway_template = Template(GATEWAY) if is_for_model else None
    if gateway_template:
        gateway_template.start()
    from skyd_daemon import daemon

    daemon.run(folder, gateway_template)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), is_for_model="--for-model" in sys.argv[2:])
