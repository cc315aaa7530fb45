"""One search: its record, its budget, its attempts and its lifecycle."""
