"""The agents that need no model: rewrite rules for a function, and changed constants for any other program."""
