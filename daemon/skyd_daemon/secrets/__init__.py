"""Finds a project's secrets, and keeps them out of what is stored, shown or sent.

`settings`, `recognising` and `detecting` run in the scanner, behind the request in `calls`. The daemon runs the rest.
"""
