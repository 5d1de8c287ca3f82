"""The extreme learning machines as scikit-learn estimators."""

from typing import Any, Self

from sklearn.base import MultiOutputMixin, RegressorMixin

from tfsom.elm import classifier, regressor
from tfsom.estimators.base import Classifier, Estimator


class ELMClassifier(Classifier):
    """`tfsom.ELMClassifier`."""

    model_type = classifier.ELMClassifier

    def __init__(
        self,
        hidden_units: int | str = "auto",
        *,
        activation: str = "auto",
        C: float | str | None = "auto",
        solver: str = "auto",
        random_type: str = "normal",
        standardize: bool | str = "auto",
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())


class ELMRegressor(MultiOutputMixin, RegressorMixin, Estimator):
    """`tfsom.ELMRegressor`."""

    model_type = regressor.ELMRegressor

    def __init__(
        self,
        hidden_units: int | str = "auto",
        *,
        activation: str = "auto",
        C: float | str | None = "auto",
        solver: str = "auto",
        random_type: str = "normal",
        standardize: bool | str = "auto",
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve afresh, for one target or many."""
        with self._fitting():
            X, y = self._checked_with_targets(X, y, multi_output=True, y_numeric=True)
            return self._fit(X, y, sample_weight)
