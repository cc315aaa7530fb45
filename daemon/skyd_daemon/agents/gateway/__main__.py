"""Starts gateways. They are processes apart because litellm takes seconds to import and hundreds of megabytes.

litellm reads keys and endpoints from the environment, so each set of those has a gateway of its own. All are forks of
this process, which imports litellm once.
"""

import gc
import importlib
import os
import signal

from skyd_daemon.execution import service, template
from skyd_daemon.runner.sandbox import kernel


def _import_litellm() -> None:
    # Unless told before it is imported, litellm fetches files and reads a `.env`.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION"
    )
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"  # one may send what it sees to a tracing service
    gc.disable()
    importlib.import_module("skyd_daemon.agents.gateway.routes")  # `providers` must wait, as it looks for keys
    gc.freeze()  # otherwise every full collection would walk all of litellm, and hold up the calls in flight
    gc.enable()


def _load() -> service.Handlers:
    _allow_socks()
    from skyd_daemon.agents import gateway_api
    from skyd_daemon.agents.gateway import providers, routes

    return {gateway_api.Complete: providers.complete, gateway_api.CheckModel: routes.check_model}


def _allow_socks() -> None:
    """Make litellm work through a SOCKS proxy, if one is set.

    Of its two HTTP clients only httpx speaks SOCKS, and httpx does not know the `socks://` scheme that desktops set.
    """
    for name, address in list(os.environ.items()):
        if name.upper().endswith("_PROXY") and address.startswith("socks"):
            os.environ[name] = address.replace("socks://", "socks5://")
            os.environ["DISABLE_AIOHTTP_TRANSPORT"] = "True"


if __name__ == "__main__":
    kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    _import_litellm()
    template.fork_on_request()
    service.serve(_load)
