"""Self-organizing maps, GLVQ, extreme learning machines and language ID, on TensorFlow."""

from tfsom import estimators, plots
from tfsom.callbacks.live import LivePlot
from tfsom.callbacks.tensorboard import TensorBoard
from tfsom.core.checks import DataError, NotFittedError
from tfsom.core.saving import load
from tfsom.elm.classifier import ELMClassifier
from tfsom.elm.hidden import RandomFeatures
from tfsom.elm.regressor import ELMRegressor
from tfsom.explorer.page import explore
from tfsom.glvq.layers import GLVQLoss, Prototypes
from tfsom.glvq.model import GLVQ
from tfsom.langid.layers import LanguageFeatures
from tfsom.langid.model import LanguageIdentifier
from tfsom.langid.network_classifier import NetworkClassifier
from tfsom.som import codec
from tfsom.som.layers import Activity
from tfsom.som.model import SelfOrganizingMap
from tfsom.som.training.init import suggest_size

__all__ = [
    "GLVQ",
    "Activity",
    "DataError",
    "ELMClassifier",
    "ELMRegressor",
    "GLVQLoss",
    "LanguageFeatures",
    "LanguageIdentifier",
    "LivePlot",
    "NetworkClassifier",
    "NotFittedError",
    "Prototypes",
    "RandomFeatures",
    "SelfOrganizingMap",
    "TensorBoard",
    "codec",
    "estimators",
    "explore",
    "load",
    "plots",
    "suggest_size",
]
