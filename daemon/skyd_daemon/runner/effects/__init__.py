"""What a call does besides returning, one module for each kind of effect. `watching` puts them together."""
