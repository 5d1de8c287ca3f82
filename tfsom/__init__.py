"""Self-organizing maps, GLVQ and extreme learning machines on TensorFlow and Keras."""

from tfsom import plots
from tfsom.core.checks import DataError, NotFittedError
from tfsom.core.saving import load
from tfsom.elm.classifier import ELMClassifier
from tfsom.elm.hidden import RandomFeatures
from tfsom.elm.regressor import ELMRegressor
from tfsom.glvq.layers import GLVQLoss, Prototypes
from tfsom.glvq.model import GLVQ
from tfsom.live import LivePlot
from tfsom.som.activity import Activity
from tfsom.som.model import SelfOrganizingMap
from tfsom.summaries import TensorBoard

__all__ = [
    "GLVQ",
    "Activity",
    "DataError",
    "ELMClassifier",
    "ELMRegressor",
    "GLVQLoss",
    "LivePlot",
    "NotFittedError",
    "Prototypes",
    "RandomFeatures",
    "SelfOrganizingMap",
    "TensorBoard",
    "load",
    "plots",
]
