"""The gateway process. litellm takes seconds to import and hundreds of megabytes, so it lives apart."""

import gc
import os

from skyd_daemon.execution import service


def _load() -> service.Handlers:
    # Unless told before it is imported, litellm fetches files and reads a `.env`.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION"
    )
    from skyd_daemon.agents import calls, providers, routes

    gc.freeze()  # or each full collection would walk all of litellm, and hold up every call
    return {calls.Complete: providers.complete, calls.CheckModel: routes.check_model}


if __name__ == "__main__":
    service.serve(_load)
