"""NumPy's names and rules, one family a file."""
