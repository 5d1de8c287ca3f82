"""Sums over towers and machines."""
