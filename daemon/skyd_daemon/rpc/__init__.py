"""The daemon's side of the protocol. Nothing else in the daemon knows client requests.

    listener.py        Accepts connections, and answers the methods that are about the daemon itself.
    connection.py      Reads one client's messages, runs a handler for each, and writes the replies.
    handlers.py        The handlers of all other methods.
    subscriptions.py   Sends a search's events to a client.
    callbacks.py       Calls a client back.

`skyd_protocol/methods.py` says how to add a method.
"""
