"""vkcopy's benchmark: run `python -m bench --help` in the repository's root."""
