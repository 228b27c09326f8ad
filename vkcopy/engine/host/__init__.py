"""Streams operands that lie in host memory, within a bound on staging."""
