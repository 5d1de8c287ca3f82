"""The pictures that each model offers to TensorBoard and to `LivePlot`."""

import functools
from collections.abc import Callable

import keras
from matplotlib.axes import Axes

from tfsom import plots
from tfsom.core.rows import ArrayRows
from tfsom.glvq.model import GLVQ
from tfsom.som.model import SelfOrganizingMap

Pictures = dict[str, Callable[[Axes], object]]


@functools.singledispatch
def pictures(model: keras.Model, sample: ArrayRows) -> Pictures:
    """Functions that each draw one picture of `model`, given a sample of its training rows."""
    return {}


@pictures.register
def _som_pictures(model: SelfOrganizingMap, sample: ArrayRows) -> Pictures:
    title = f"Hits of {len(sample):,} training rows"
    return {
        "u_matrix": lambda ax: plots.u_matrix(model, ax=ax),
        "hits": lambda ax: plots.hits(model, sample, ax=ax).set_title(title),
    }


@pictures.register
def _glvq_pictures(model: GLVQ, sample: ArrayRows) -> Pictures:
    offered: Pictures = {
        "decision_regions": lambda ax: plots.decision_regions(model, sample, ax=ax),
        "learning_curves": lambda ax: plots.learning_curves(
            model.history, "accuracy", "loss", ax=ax
        ),
    }
    if model.options.relevance:
        offered["relevances"] = lambda ax: plots.relevances(model, ax=ax)
    return offered
