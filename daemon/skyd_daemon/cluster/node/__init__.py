"""What runs in a Dask worker."""
