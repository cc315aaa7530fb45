"""Watches what a call does besides returning a value, so that the judge can compare that too.

Each kind of effect has a watcher of its own, and `watcher.py` runs them together during a job:

    output.py             what is written to standard output and standard error
    logs.py               log records and warnings
    files.py              what is left in the work folder
    state.py              changes to the variables of the project's modules and classes
    interpreter_state.py  changes to the process, such as the recursion limit or an environment variable
    access.py             what the call reaches for: other files, programs, the network
    mocks.py              the calls of mocks
    queries.py            how many statements go to SQLite
    tables.py             in a test, changes to its SQLite databases. `values/live.py` watches its other objects
    services.py           in a test, what Django has in the place of mail, a cache and a task queue
    servers.py            in a test, what is done on a server

The other modules serve those. `spool.py` collects events from a job and its forks, `changes.py` lists what differs
between two readings of a value, and `timestamps.py` blanks the current time in text. `reach.py`, `variables.py` and
`import_reads.py` study the project once, when the function is loaded. For `state.py`, `namespaces.py` finds the
variables, `readings.py` reads one, and `constants.py` and `library_state.py` tell what need not be read.
`private_state.py` sets aside what a larger change is free to alter, and `metadata.py` records the modes and times that
files are given.

To compare a new kind of effect, first see whether it fits a kind that is compared already. If so, it needs only a hook
that records it, as `syslog` does in `Access._on_audit_event`: `EventKind.LOGGED` takes any message, and `EventKind.ACT`
anything that both versions must do alike. Otherwise:

1. Write a watcher in this folder. There are two patterns:
   - If a hook can see the effect happen, copy `logs.py`. Record it in `spool.Events`, under a new `EventKind`.
   - If it must be read off afterwards, copy `output.py`. Its `take()` returns what is new since the last `take()`.
   What you record must be JSON data. Pass text through `output.comparable`, which blanks the time and addresses.
2. In `watcher.py`, create the watcher in `Effects.__init__`. Put it under `if closely` if it would slow a timed call.
   If it has a `take()`, call that in `listening` too, to drop what happened before the call.
3. In `Effects.take`, add its result to `compared`, under a new key.
4. In `judge/worker/differences.py`, add a check that compares the two values for that key and words the difference.
5. If it is text, which may hold ids or durations, add it to `writes_text` in `Effects.take`, and add its key to
   `TEXT_KEYS` in `judge/worker/volatile_text.py`. Otherwise such a function will seem to disagree with itself.
6. In `judge/worker/reproducers/watches.py`, say how a script can see it. Without that, a difference is `unverified`.
7. Name it in `docs/reference/verdicts.md`, and in the "Checked" line in `skyd/_text/evidence.py` if that lacks it.
8. Add a right and a wrong rewrite to `tests/daemon/judge/test_effects.py`.

A new setting of the interpreter needs less: one more entry in `interpreter_state._read_settings`.
"""
