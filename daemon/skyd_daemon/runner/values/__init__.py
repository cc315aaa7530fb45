"""Python values as JSON: recipes that build arguments, and trees that describe results."""
