"""One family of rewrites a module. A rule may guess, since the judge decides."""
