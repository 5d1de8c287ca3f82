"""The nearest prototype of each row."""
