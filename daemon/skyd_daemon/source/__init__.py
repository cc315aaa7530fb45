"""Reads and edits Python source, in the worker process. The daemon's requests are in `source_api.py`.

`inspect_function` describes the user's function, `extract` takes a rewrite out of what a model or a person wrote, and
`splice` puts that rewrite into the user's file. `sections` does both for other definitions that a rewrite changes.
`merge` takes a user's code that changes more than the function.

They use LibCST, which keeps comments and layout, and which can parse newer syntax than the daemon's own Python can.
`statements` sees to it that only the statements that matter are parsed.
"""
