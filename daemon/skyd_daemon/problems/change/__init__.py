"""Judges a change from one tree to another, at the public functions that lead to it: its *boundaries*.

check.py         What a client asks: the working tree against a git ref.
working_tree.py  Asks git which files differ.
judging.py       Takes a change through the steps below. `runner/change/` finds the changed definitions.
trees.py         Runs the tests, or a script, on either tree.
tracing.py       Finds the tests that reach the changes.
boundaries.py    Chooses the boundaries, and the tests for each, from the callers and from what the tests reach.
boundary.py      Judges one of them, as any function is judged.
decide.py        Turns the outcomes into a row for each change, and one verdict.
"""
