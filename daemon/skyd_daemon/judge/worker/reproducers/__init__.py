"""Drafts the scripts that show a difference without skyd. `judge/reproducer.py` tries them, and finishes one.

drafts.py     Puts a script together: its preparation, its calls, and any test around them. Start here.
calls.py      Writes the arguments and the calls.
watches.py    What a way to see a difference is. `results.py` and `effects.py` have the ways for each kind.
parts.py      Writes expressions for the part of a value in which two trees differ.
snippets.py   The fixed pieces of code.
"""
