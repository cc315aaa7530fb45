"""The jobs that score a whole program, or run a command."""
