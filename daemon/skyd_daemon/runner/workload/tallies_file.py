"""The names that a profiled process and the subject agree on. The subject must not import `tallies.py` itself."""

NAME = "tallies"
COUNTER = "__skyd_calls_{}__"
