"""The names that a profiled process and the subject agree on. The subject must not import that process's modules."""

TALLIES_FILE = "tallies"
COUNTER = "__skyd_calls_{}__"
WAITING_FOLDER = "waiting"
"""A Python that waits to be sampled has a file here, named by its process id."""
