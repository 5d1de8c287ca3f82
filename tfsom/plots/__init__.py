"""Pictures of models. Each function draws on a matplotlib Axes, or on a new one, and returns it."""

from tfsom.plots.elm import c_curve, output_weights, predicted_against_actual
from tfsom.plots.glvq import decision_regions, relevances
from tfsom.plots.som import hits, u_matrix
from tfsom.plots.training import confusion_matrix, learning_curves

__all__ = [
    "c_curve",
    "confusion_matrix",
    "decision_regions",
    "hits",
    "learning_curves",
    "output_weights",
    "predicted_against_actual",
    "relevances",
    "u_matrix",
]
