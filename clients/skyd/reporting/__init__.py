"""Lays out a search for a reader: the rows, tree and chart of the viewer, and the files of `skyd export`."""
