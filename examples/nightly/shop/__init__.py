"""A small shop's nightly job, which grew slow as the shop grew."""
