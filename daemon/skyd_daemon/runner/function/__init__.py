"""The jobs on one version of a function."""
