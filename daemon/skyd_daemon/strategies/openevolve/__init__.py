"""OpenEvolve: MAP-Elites grids on islands that are visited in turn."""
