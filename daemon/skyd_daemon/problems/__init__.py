"""What is scored: a function in a project, or a whole program under an evaluator."""
