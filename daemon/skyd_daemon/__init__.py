"""The daemon that owns every search. Clients reach it over the protocol and never import it."""
