"""Makes inputs, as recipes (see `runner.recipes`), from annotations and from examples."""
