"""The conformance check behind `python -m vkcopy check`. The test suite runs the same cases."""
