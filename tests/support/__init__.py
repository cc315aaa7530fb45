"""What the tests and benchmarks share: a real daemon, a client of its own, and a scripted model."""
