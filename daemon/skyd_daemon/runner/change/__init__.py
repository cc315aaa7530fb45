"""Finds what a change to a project is made of, and where the two trees can be compared.

It runs in the user's Python, which alone is sure to parse the user's code.

    definitions.py  Splits a file into its definitions, in a form that ignores layout, comments and docstrings.
    tree.py         One version of the project: which definitions use which, and which are public.
    study.py        Compares two trees, and lists the changes with their callers.
    signatures.py   Finds a call that a public function no longer takes.
    layouts.py      Finds the classes whose private attributes the change lays out anew.
    uses.py         Finds the definitions that one definition names.
    surroundings.py Gathers the code that the author of a rewrite should read.
    helpers.py      Lists the private helpers and constants that a function uses, which a rewrite may change.
    test_files.py   Ranks the tests by how likely they are to reach a change.
    tracer.py       Within the running tests, notes which of them reach a change, and by which callers.
"""
