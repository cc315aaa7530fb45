"""Python values as JSON: recipes that build arguments, and trees that describe results.

Start with `formats`, which explains both.

`trees`, `tolerance` and every module that they import are copied into each exported test, so that the test compares
values as the judge does. `judge/worker/bundle.py` says what that asks of them.
"""
