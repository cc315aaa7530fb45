"""skyd's clients. They hold no search logic: whatever they do, any client can do over the protocol."""

from skyd_protocol import __version__

__all__ = ["__version__"]
