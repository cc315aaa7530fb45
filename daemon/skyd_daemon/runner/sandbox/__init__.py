"""Contains the user's code, and the code that a model writes, from inside the runner.

The daemon decides what a runner may do (`execution/sandbox.py`). Where bubblewrap works, it starts the runner with a
file system and a network of its own, and little is left to do here. But bubblewrap needs user namespaces, which most
containers forbid. So the runner can also confine itself, with Linux features that any process may apply to itself
and that neither it nor its children can undo. No one of them is enough, so they are layered:

    landlock.py         limits which files can be read and written, but not much else
    seccomp.py          refuses whole system calls, such as those that open sockets, but cannot look at a path
    connections.py      has the daemon open a runner's connections, where the tests may reach some servers
    confinement.py      applies those as the daemon's policy asks, with the kernel's limits on one process
    resource_limits.py  watches what all the processes use together, which those limits do not cover
    fork.py             runs code in a child, so that a crash, a hang or a change of state ends with that child

The other modules serve those. `kernel.py` makes the system calls that Python lacks, `scratch.py` removes folders,
and `process_pools.py` and `file_metadata.py` keep `multiprocessing` and `os.chmod` working under these limits.

What the sandbox does to a call must never be taken for the call's own behaviour: two versions that both fail to open
a socket have not been shown to agree. `effects/access.py` recognises such calls.
"""
