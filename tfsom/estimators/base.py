"""scikit-learn's conventions around a tfsom model."""

import contextlib
import numbers
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tfsom.core import classifier
from tfsom.core.data.values import unmasked


class Estimator(BaseEstimator):
    """Its parameters are the model's options, with `random_state` for `seed`, and `epochs`."""

    model_type: ClassVar[Any]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, which scikit-learn asks for."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def predict(self, X: Any) -> np.ndarray:
        """The model's `predict`."""
        rows = self._checked(X)
        return self.model_.predict(rows)

    def _fit(self, rows: Any, y: np.ndarray | None, sample_weight: Any) -> Self:
        options = self.get_params(deep=False)
        state, epochs = options.pop("random_state"), options.pop("epochs", None)
        is_seed = isinstance(state, numbers.Integral)
        seed = state if is_seed else check_random_state(state).randint(2**31)
        model: Any = self.model_type(**options, seed=seed)
        model.fit(rows, y, sample_weight=sample_weight, epochs=epochs, verbose=0)
        self.model_ = model
        return self

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        """If the fit fails, the old model keeps its feature names, which validation replaces."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _checked(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self, "model_")
        return self._rows(X, reset)

    def _checked_with_targets(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        if _is_raw(X):
            # Checking `y` forgets the column names, so it comes first.
            y = validate_data(self, y=unmasked(y), **checks)
            return self._rows(X, True), y
        return validate_data(
            self, unmasked(X), unmasked(y), ensure_all_finite="allow-nan", **checks
        )

    def _rows(self, X: Any, reset: bool) -> Any:
        """The model checks a table itself, and scikit-learn only its names."""
        if _is_raw(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        sparse = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        return validate_data(
            self, unmasked(X), reset=reset, accept_sparse=sparse, ensure_all_finite="allow-nan"
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh."""
        with self._fitting():
            X, y = self._checked_with_targets(X, y)
            check_classification_targets(y)
            self._fit(X, y, sample_weight)
        self.classes_ = self.model_.classes.astype(y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row. scikit-learn needs one also for a row without values."""
        return np.asarray(super().predict(X)).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, in the order of `classes_`."""
        rows = self._checked(X)
        found = self.model_.predict_proba(rows)
        if (empty := np.isnan(found[:, 0])).any():
            found[empty] = classifier.of_mean_row(self.model_.snapshot())
        return found


def _is_raw(X: Any) -> bool:
    """Whether `X` is a table, or an array of objects with text among them."""
    if isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim == 2:
        return any(issubclass(kind, str) for kind in set(map(type, X.flat)))
    return hasattr(X, "columns")
