"""Evaluation on a Dask cluster. Dask unpickles, so none of this is imported by the daemon's own process."""
