"""Selectors pick where the next attempt starts. These hold the constants; the daemon does the picking."""

from skyd_protocol.algorithms import Best, TopK

__all__ = ["Best", "TopK"]
