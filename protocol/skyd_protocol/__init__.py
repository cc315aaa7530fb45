"""What skyd's clients and its daemon say to each other. Nothing in this package does I/O."""

__version__ = "0.4.0"

PROTOCOL_VERSION = 1
