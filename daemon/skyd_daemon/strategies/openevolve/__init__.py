"""OpenEvolve, which visits several islands in turn, and on each keeps the best program of every kind (MAP-Elites)."""
