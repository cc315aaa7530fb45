"""Starts the gateway. It has its own process because litellm takes seconds to import and hundreds of megabytes."""

import gc
import os

from skyd_daemon.execution import service


def _load() -> service.Handlers:
    # Unless told before it is imported, litellm fetches files and reads a `.env`.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION"
    )
    _allow_socks()
    from skyd_daemon.agents import gateway_api
    from skyd_daemon.agents.gateway import providers, routes

    gc.freeze()  # otherwise every full collection would walk all of litellm, and hold up the calls in flight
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
    service.serve(_load)
