"""The game: layouts, rules and encodings, on NumPy and Numba alone."""
