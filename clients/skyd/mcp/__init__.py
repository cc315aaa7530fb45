"""`skyd mcp`: a server of the Model Context Protocol, by which a coding agent uses the daemon as its judge.

server.py   The tools, as a model sees them.
project.py  Turns their arguments into requests, and keeps those within the project.
work.py     Runs a request for as long as a client will wait, and then gives it a ref.
results.py  Words each result, with what to do next.
fitting.py  Keeps a result short.
"""
