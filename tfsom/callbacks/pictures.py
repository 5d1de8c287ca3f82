"""The pictures that each model offers to TensorBoard and to `LivePlot`."""

import functools
from collections.abc import Callable

import keras
from matplotlib.axes import Axes

from tfsom import plots
from tfsom.core.data.arrays import ArrayRows
from tfsom.core.data.rows import Rows
from tfsom.elm.classifier import ELMClassifier
from tfsom.elm.regressor import ELMRegressor
from tfsom.glvq.model import GLVQ
from tfsom.langid.model import LanguageIdentifier
from tfsom.langid.network_classifier import NetworkClassifier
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
        "component_planes": lambda ax: plots.component_planes(model, ax=ax),
    }


@pictures.register
def _glvq_pictures(model: GLVQ, sample: ArrayRows) -> Pictures:
    curves = "accuracy", "loss"
    offered: Pictures = {
        "decision_regions": lambda ax: plots.decision_regions(model, sample, ax=ax),
        "learning_curves": lambda ax: plots.learning_curves(model.history, *curves, ax=ax),
    }
    if model.options.relevance:
        offered["relevances"] = lambda ax: plots.relevances(model, ax=ax)
    return offered


@pictures.register
def _elm_pictures(model: ELMClassifier | ELMRegressor, sample: ArrayRows) -> Pictures:
    offered: Pictures = {"output_weights": lambda ax: plots.output_weights(model, ax=ax)}
    if isinstance(model, ELMClassifier):
        offered["confusion_matrix"] = lambda ax: plots.confusion_matrix(model, sample, ax=ax)
    else:
        scatter = plots.predicted_against_actual
        offered["predicted_against_actual"] = lambda ax: scatter(model, sample, ax=ax)
    if model.snapshot().statistics.curve is not None:
        offered["c_curve"] = lambda ax: plots.c_curve(model, ax=ax)
    return offered


@pictures.register
def _network_pictures(model: LanguageIdentifier | NetworkClassifier, sample: Rows) -> Pictures:
    return {"confusion_matrix": lambda ax: plots.confusion_matrix(model, sample, ax=ax)}
