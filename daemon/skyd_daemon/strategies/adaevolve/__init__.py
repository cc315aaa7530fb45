"""AdaEvolve: islands that adapt how much they explore, and share the attempts by what they yield."""
