"""A function in a project, to be made faster. The original is the specification.

`code/`, `inputs/`, `comparing`, `closeness` and `pinning` run in the worker, behind the requests in `calls`. The rest
runs in the daemon.
"""
