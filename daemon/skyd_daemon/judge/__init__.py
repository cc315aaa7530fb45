"""Decides whether a rewrite behaves like the original, and whether it is faster.

`corpus/` gathers inputs once, with what the original does on each. `judge.py` then takes every rewrite through the
stages, which write what they find into its `Evidence`:

    import_check.py   Does the module still import, and does importing it do anything new?
    equivalence.py    Does it do the same on every input, and did those inputs run all the code that it changes?
    sequences.py      Where its private state differs, does any later call show that?
    reproducer.py     If it differs, which script shows that without skyd?
    benchmark.py      How much faster is it?
    decide.py         The verdict, as a pure function of the evidence.

All this runs in the daemon, which only directs the work. The user's code runs in two runners (`pair.py`), and inputs
are generated and results compared in the worker (`worker/`).
"""
