"""AdaEvolve, whose islands explore more as their gains fade, and get attempts according to what they gain.

`selector` picks an island, `island` tracks its gains, and `archive` holds its members. When the whole search is stuck,
`ideas` has a model suggest new directions.
"""
