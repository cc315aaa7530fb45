"""The terminal viewer that `skyd attach` opens. It draws a `Picture`, which a `Follower` keeps up to date."""
