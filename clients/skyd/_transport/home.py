"""Where the daemon's folder and the user's config file are."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    """The socket lives beside the journal, so that every login of one user finds the same daemon."""
    return Path(os.environ.get("SKYD_HOME") or platformdirs.user_state_dir("skyd")).expanduser().resolve()


def config_file() -> Path:
    return (folder() if os.environ.get("SKYD_HOME") else platformdirs.user_config_path("skyd")) / "config.toml"
