"""The audit events (see `sys.addaudithook`) by which a call reaches outside its process.

The judge records them, and an exported test refuses them.
"""

import os

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
"""An "open" event with any of these flags may change its file."""

NETWORK_EVENTS = frozenset(
    [
        "socket.__new__",
        "socket.connect",
        "socket.bind",
        "socket.getaddrinfo",
        "socket.gethostbyname",
        "socket.gethostbyaddr",
        "socket.getnameinfo",
    ]
)
PROGRAM_EVENTS = frozenset(["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"])
SIGNAL_EVENTS = frozenset(["os.kill", "os.killpg"])

CHANGED_PATH_ARGUMENTS = {
    "os.remove": (0,),
    "os.rmdir": (0,),
    "os.mkdir": (0,),
    "os.truncate": (0,),
    "os.chmod": (0,),
    "os.chown": (0,),
    "os.utime": (0,),
    "os.rename": (0, 1),
    "os.link": (0, 1),
    "os.symlink": (1,),
}
"""For each event that changes the file system, which of its arguments are the paths that it changes."""
