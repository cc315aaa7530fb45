"""The terminal viewer that `skyd attach` opens. It draws a `ViewerState`, which a `StateSync` keeps up to date."""
