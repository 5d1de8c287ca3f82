"""The models as scikit-learn estimators. Each keeps its fitted Keras model in `model_`."""

from tfsom.estimators.elm import ELMClassifier, ELMRegressor
from tfsom.estimators.glvq import GLVQClassifier
from tfsom.estimators.som import SOM

__all__ = ["SOM", "ELMClassifier", "ELMRegressor", "GLVQClassifier"]
