"""Self-organizing maps on TensorFlow and Keras."""

from tfsom import plots
from tfsom.core.checks import DataError, NotFittedError
from tfsom.core.saving import load
from tfsom.som.activity import Activity
from tfsom.som.model import SelfOrganizingMap
from tfsom.summaries import TensorBoard

__all__ = [
    "Activity",
    "DataError",
    "NotFittedError",
    "SelfOrganizingMap",
    "TensorBoard",
    "load",
    "plots",
]
