"""What skyd's clients and its daemon say to each other, and the few rules on which they must agree."""

__version__ = "0.4.0"

PROTOCOL_VERSION = 1
