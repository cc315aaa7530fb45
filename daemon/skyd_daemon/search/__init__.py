"""Runs searches: their lifecycle, their one loop, and the registry of all of them."""
