"""The self-organizing map as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from tfsom.estimators.base import Estimator
from tfsom.som.model import SelfOrganizingMap


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """`tfsom.SelfOrganizingMap`. `predict` gives units, and `transform` distances to them."""

    model_type = SelfOrganizingMap

    def __init__(
        self,
        m: int | None = None,
        n: int | None = None,
        *,
        topology: str = "rectangular",
        boundary: str = "planar",
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        initial_radius: float | None = None,
        final_radius: float = 1.0,
        std_coeff: float = 0.5,
        decay: str = "exponential",
        initial_learning_rate: float | None = None,
        final_learning_rate: float = 0.01,
        algorithm: str = "batch",
        exact: bool = False,
        init: Any = "pca",
        standardize: bool | str = "auto",
        feature_weights: Any = None,
        epochs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train afresh. `y` is ignored."""
        with self._fitting():
            self._fit(self._checked(X, reset=True), None, sample_weight)
        self.cluster_centers_ = self.model_.output_weights
        # The attribute that the mixin documents for its subclasses.
        self._n_features_out = len(self.cluster_centers_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each unit."""
        rows = self._checked(X)
        return self.model_.distances(rows)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantization error."""
        rows = self._checked(X)
        return -self.model_.quantization_error(rows, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
