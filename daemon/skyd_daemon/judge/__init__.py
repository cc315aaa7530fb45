"""Decides whether a rewrite behaves like the original, and whether it is faster."""
