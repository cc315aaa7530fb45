"""Runs a user's command in a copy of the project, and reports what it put out and where its time went.

    host.py      The subject. Makes the copy, and runs the command there.
    outputs.py   Reads what the command has printed and written.
    counters.py  For a profile, writes a counter of calls into each function of the copy.
    sampler.py   For a profile, has py-spy sample the command's stacks from outside.
    stacks.py    Turns the samples into seconds of computing and of waiting, by the project's own lines.

These run in the command's own processes, so they import little:

    startup.py   What each Python that the command starts runs first.
    sampled.py   For a profile, holds that Python until it is being sampled.
    tallies.py   Keeps the counts of calls, and writes them out however a process ends.
    awaits.py    Charges the time for which an event loop waits to the coroutines that it waits for.
"""
