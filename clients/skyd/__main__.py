"""`python -m skyd` is the `skyd` command."""

from skyd.cli import main

main()
