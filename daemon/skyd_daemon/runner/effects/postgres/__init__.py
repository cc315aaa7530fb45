"""Sees what a call does with PostgreSQL through psycopg 3 or psycopg2, and so through whatever is built on them.

Both drivers use the C library libpq. skyd goes to that directly, so the driver's own state is never touched.

    drivers.py      keeps a list of the open connections
    libpq.py        queries through one of them, and traces what passes on it
    statements.py   reads a trace: how many queries there were, and whether any did more than change rows
    snapshot.py     reads the tables
    row_changes.py  lists what differs between two snapshots, in a way that is the same from run to run
    watch.py        does all that around one call
"""
