"""The agent that hands each attempt to a coding agent's own program.

agent.py      Runs the command for one attempt, within the search's caps.
workspace.py  The folder in which it works: one file, or a copy of the project.
recipes.py    How Claude Code and Codex are started, and which of their settings they get.
allowances.py Shares the search's caps among its runs.
meters.py     Reads what those two have spent, while they run.
"""
