"""Python values as JSON: recipes that build arguments, and trees that describe results.

Start with `formats`, which explains both.

To compare a new type of value, give it a tree that shows all that a caller could notice and nothing else:

- Most types need no code, since `trees.Writer` asks an object for its parts as pickle would.
- If pickle refuses the type, add it to `handles.handle_parts`.
- If pickle shows too much, such as a layout in memory, add a case to `trees.Writer._composite`.
- If it reads badly in a counterexample, add a case to `judge/worker/tree_text.py`.

Then add a row to the table in `tests/daemon/judge/test_same_behaviour.py`.

`trees`, `tolerance` and every module that they import are copied into each exported test, so that the test compares
values as the judge does. `judge/worker/bundle.py` says what that asks of them.
"""
