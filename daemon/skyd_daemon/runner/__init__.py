"""What runs in the user's interpreter: Python 3.10 or later, where skyd need not be installed.

So this package uses the standard library and relative imports alone. It runs as three generations:
the warm *runner* holds third-party imports; its fork, the *subject*, holds one version of the user's code;
and a fork of the subject does each *job*, so that no job sees what another left behind.
"""
