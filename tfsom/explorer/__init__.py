"""A map as one interactive page."""
