"""The names of the files in the daemon's folder, on which it and its clients must agree."""

SOCKET = "daemon.sock"
JOURNAL = "journal.sqlite"
LOG = "daemon.log"
DAEMON_LOCK = "daemon.lock"
"""Held by the daemon for its whole life."""
START_LOCK = "start.lock"
"""Held by the client that is starting a daemon, so that others wait rather than start their own."""
