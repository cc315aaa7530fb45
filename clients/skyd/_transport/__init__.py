"""Reaches the daemon, and starts it if need be."""
