"""Where code runs: the sandbox, the runners inside it, and skyd's own service processes."""
