"""The judge's heavy work, which runs in the worker process: generating inputs and comparing results."""
