"""A whole program under a user's evaluator: a file, a function, or a problem folder."""
