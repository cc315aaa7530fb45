"""Watches what a call does besides returning a value, so that the judge can compare that too.

Each kind of effect has a watcher of its own, and `watcher.py` runs them together during a job:

    output.py             what is written to standard output and standard error
    logs.py               log records and warnings
    files.py              what is left in the work folder
    state.py              changes to the variables of the project's modules and classes
    interpreter_state.py  changes to the process, such as the recursion limit or an environment variable
    access.py             what the call reaches for: other files, programs, the network

The other modules serve those. `spool.py` collects events from a job and its forks, `changes.py` lists what differs
between two readings of a value, and `timestamps.py` blanks the current time in text. `reach.py`, `variables.py` and
`import_reads.py` study the project once, when the function is loaded.

To compare a new kind of effect:

1. Write a watcher in this folder. Give it a `take()` method that returns what has happened since the last `take()`,
   as JSON data, with nothing in it that differs between two runs (`output.comparable` does that for text). If the
   effect can happen in a forked worker, record it in `spool.Events` under a new `EventKind`.
2. In `watcher.py`, create the watcher with the others, and add its result to what is compared, under a new key.
3. In `judge/worker/differences.py`, add a check that compares the two values for that key and words the difference.
4. Add a right and a wrong rewrite to `tests/daemon/judge/test_effects.py`.

A new setting of the interpreter needs less: one more entry in `interpreter_state._read_settings`.
"""
