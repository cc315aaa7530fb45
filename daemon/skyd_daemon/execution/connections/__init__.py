"""Opens connections for a runner whose tests may reach some servers. `runner/sandbox/connections.py` is the other side.

servers.py        which addresses those are
supervisor.py     answers the runner's calls of `socket` and `connect`
notifications.py  how the kernel passes such calls on
name_server.py    tells the runner the addresses of the servers' names, and of no others
"""
