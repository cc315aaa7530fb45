"""The jobs that score a whole program, run a command, or ask a generated strategy for a parent."""
