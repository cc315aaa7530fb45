"""The agent that needs no model: rewrite rules that match shapes of code."""
