"""Finds the daemon's folder and the user's config file."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    """Return the folder of the journal. The socket is there too, so that all of a user's logins find one daemon."""
    return Path(os.environ.get("SKYD_HOME") or platformdirs.user_state_dir("skyd")).expanduser().resolve()


def config_file() -> Path:
    if os.environ.get("SKYD_HOME"):
        return folder() / "config.toml"
    return platformdirs.user_config_path("skyd") / "config.toml"
