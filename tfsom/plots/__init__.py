"""Pictures of models. Each function draws on a matplotlib Axes, or on a new one, and returns it."""

from tfsom.plots.elm import c_curve, output_weights, predicted_against_actual
from tfsom.plots.glvq import decision_regions, relevances
from tfsom.plots.som import (
    cluster_map,
    codebook_tiles,
    component_planes,
    hits,
    label_map,
    mesh,
    overview,
    u_matrix,
    unit_values,
)
from tfsom.plots.training import confusion_matrix, learning_curves

__all__ = [
    "c_curve",
    "cluster_map",
    "codebook_tiles",
    "component_planes",
    "confusion_matrix",
    "decision_regions",
    "hits",
    "label_map",
    "learning_curves",
    "mesh",
    "output_weights",
    "overview",
    "predicted_against_actual",
    "relevances",
    "u_matrix",
    "unit_values",
]
