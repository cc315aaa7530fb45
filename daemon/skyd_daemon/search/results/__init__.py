"""What a search has found, as diffs, edits and result files."""
