"""Reports: what a paper needs from a set of runs."""
