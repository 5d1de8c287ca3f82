"""Pictures of models. Each function draws on a matplotlib Axes, or on a new one, and returns it."""

from tfsom.plots.som import hits, u_matrix

__all__ = ["hits", "u_matrix"]
