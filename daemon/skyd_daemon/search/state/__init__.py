"""A search's events, and the state that is folded from them."""
