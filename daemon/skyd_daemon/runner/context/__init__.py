"""Runs the project's tests, and judges calls of the function inside them.

A call whose arguments are plain data, and that does the same without its test, is *lifted*: it becomes an ordinary
recipe. Any other call is judged at its *site*, the place in the running test where it is made. There it has its
fixtures, mocks, connections and files, and nothing needs to be copied out.

    subject (host.py) ── starts ──► the tests ── fork at a site ──► paused process ── fork ──► job
         └───────────────────── passes each job on, through a pair of pipes ───┘

    host.py       The subject. Copies the project, runs the tests in the copy, and then passes jobs on to the sites.
    notes.py      The files by which it and the tests talk.
    startup.py    What each Python that the tests start runs first. `plugin.py` is the part for pytest.
    entry.py      Changes the function so that it reports each call. `calls.py` takes those reports.
    arguments.py  Writes a call's arguments as a recipe, where some may be live objects.
    site.py       What a job is given at a site.
    pause.py      Keeps a copy of the test's process waiting at a site, while the test itself goes on.
    in_place.py   Does a job in the test's own process instead, for a call that needs a server.
    function.py   Finds its coverage probes and its state there.
    rows.py       Varies the rows of the test's databases.
    patches.py    Keeps what a test has patched in the standard library away from skyd's own code.
"""
