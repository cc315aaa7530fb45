"""The code that runs in the user's interpreter, which is Python 3.10 or later and need not have skyd installed.

That is why this package uses only the standard library and relative imports. `bootstrap` explains how it is imported.

It runs as three generations of processes:

- The *runner* lives longest. It imports third-party libraries once, so that its forks start with them loaded.
- The *subject* is a fork of the runner. It holds one version of the user's code.
- Each *job* runs in a fork of the subject, so that no job sees what another left behind.

`serve` and `jobs` have their request loops, and `messages` has the requests and replies.
"""
