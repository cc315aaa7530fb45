"""A function in a project, to be made faster. This folder adapts `judge/` to the search loop."""
