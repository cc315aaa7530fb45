"""EvoX, in which a model rewrites the code that picks parents whenever the search stagnates.

That code is called a strategy here. `selector` decides which strategy is in charge, `history` records what each has
achieved, and `generated` runs one in the sandbox.
"""
