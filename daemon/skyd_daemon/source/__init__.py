"""Reads and edits Python source, with LibCST, which knows newer syntax than the daemon's own Python may."""
