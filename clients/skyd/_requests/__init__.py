"""Turns a user's settings and arguments into requests for the daemon."""
