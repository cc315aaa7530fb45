"""What skyd's clients and its daemon say to each other, and the few rules on which they must agree."""

__version__ = "0.4.0"

PROTOCOL_VERSION = 2
"""Raised when a client and a daemon of the two versions could no longer decode each other's messages."""
