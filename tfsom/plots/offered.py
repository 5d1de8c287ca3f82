"""The pictures that each model offers to TensorBoard."""

import functools
from collections.abc import Callable

import keras
from matplotlib.axes import Axes

from tfsom.core.rows import ArrayRows
from tfsom.plots import som as som_plots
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
        "u_matrix": lambda ax: som_plots.u_matrix(model, ax=ax),
        "hits": lambda ax: som_plots.hits(model, sample, ax=ax).set_title(title),
    }
