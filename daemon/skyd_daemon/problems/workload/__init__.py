"""Makes a whole command faster. A candidate is a stack of *steps*, each of which rewrites one function.

runs.py         Runs the command on a tree, and refuses one that cannot be profiled or timed.
profiling.py    Adds its samples up by function. This is all that `skyd profile` needs.
outputs.py      Compares what two runs put out, apart from the fields that vary by themselves.
end_to_end.py   Judges a tree by the command's exit status and outputs. Any judgement with a workload ends here.
steps.py        A candidate's source, and the files that it makes.
priorities.py   Chooses the function to rewrite next, and says what remains.
functions.py    Judges a step by itself.
judging.py      Judges a step on top of those before it, and times the whole.
problem.py      The open problem, which shows an agent one function at a time.
kind.py         What can be asked of such a search while it is not open. `accept.py` makes its edit.
"""
