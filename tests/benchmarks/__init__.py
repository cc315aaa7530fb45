"""Measurements, each run as a module. None is a test: timings belong to the machine."""
