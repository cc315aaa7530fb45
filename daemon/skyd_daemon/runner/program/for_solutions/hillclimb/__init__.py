"""Stands in for the one module of hillclimb that its solutions import."""
