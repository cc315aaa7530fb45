"""Keeps a copy of a search up to date, for the terminal viewer and the web page."""
