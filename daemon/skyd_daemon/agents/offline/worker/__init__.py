"""The offline rewrite rules. They run in the worker process."""
