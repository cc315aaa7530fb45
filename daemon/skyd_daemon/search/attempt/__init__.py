"""One attempt: choosing an action, asking the agent, and scoring its reply."""
