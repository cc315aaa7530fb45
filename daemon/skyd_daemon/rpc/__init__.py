"""The daemon's side of the protocol. Nothing else in the daemon knows client requests."""
