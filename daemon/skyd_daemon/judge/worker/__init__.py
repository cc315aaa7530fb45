"""The judge's heavy work, which runs in the worker process. `judge/worker_api.py` lists the requests that it answers.

    inputs/            Makes up inputs, and varies, shrinks and prints them.

    compare.py         Compares two versions on many inputs, and picks the counterexample.
    differences.py     Compares them on one call, with a check for each kind of result or effect.
    tree_text.py       Writes a value for a person to read.
    float_scale.py     Works out how much rounding error an input allows.
    volatile_text.py   Finds the words in messages that differ from run to run.

    reproducers/       Drafts the script that shows a difference without skyd.
    test_writer.py     Writes the pytest file of `skyd export --test`.
    bundle.py          Copies the runner's modules into that file.

To compare a new kind of effect, see `runner/effects/__init__.py`. For a new type of value, see
`runner/values/__init__.py`.
"""
