"""Search algorithms. Each is a selector and an operator policy, and none has a loop of its own."""
