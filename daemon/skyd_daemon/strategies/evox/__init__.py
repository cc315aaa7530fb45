"""EvoX: when the search stagnates, a model rewrites the strategy that picks parents."""
