"""A small shop, with a report that sends one query for each order."""
