"""Forks, resource limits, Landlock and seccomp: what contains the user's code."""
