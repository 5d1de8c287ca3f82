"""Pictures of models. Each function draws on a matplotlib Axes, or on a new one, and returns it.

`cmap`, `vmin` and `vmax` are matplotlib's. By default, signed values are centred on zero, and a few
extreme ones lie beyond the ends of the color bar.
"""

from tfsom.plots.clusters import cluster_heatmap, cluster_scores
from tfsom.plots.elm import c_curve, output_weights, predicted_against_actual
from tfsom.plots.glvq import decision_regions, relevances
from tfsom.plots.regions import cluster_map, label_map, scatter
from tfsom.plots.som import (
    codebook_tiles,
    component_planes,
    hits,
    mesh,
    overview,
    u_matrix,
    unit_text,
    unit_values,
)
from tfsom.plots.training import confusion_matrix, learning_curves
from tfsom.plots.tree import spanning_tree

__all__ = [
    "c_curve",
    "cluster_heatmap",
    "cluster_map",
    "cluster_scores",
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
    "scatter",
    "spanning_tree",
    "u_matrix",
    "unit_text",
    "unit_values",
]
