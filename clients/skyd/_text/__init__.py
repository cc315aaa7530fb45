"""Puts a search's figures, verdicts and events into words."""
