"""A search laid out for a reader: the shapes that the viewer draws, and the files that `skyd export` writes."""
