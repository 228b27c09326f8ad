"""Exchange with other libraries and processes."""
