"""The extreme learning machine."""
