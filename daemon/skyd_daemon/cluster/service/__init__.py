"""The side process that talks to a Dask scheduler for the daemon."""
