"""The ELM for numbers."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import replicas, saving, scaling, training
from tfsom.core.checks import DataError
from tfsom.core.features import Features, as_numbers, choose_columns, is_numbered
from tfsom.core.rows import Batch, Rows
from tfsom.elm.model import ELM
from tfsom.elm.trainer import Targets


@keras.saving.register_keras_serializable(saving.PACKAGE)
class ELMRegressor(ELM):
    """An `ELM` for one target or many. It predicts Hβ + `intercept`, in the shape of `y`."""

    @property
    def intercept(self) -> np.ndarray:
        """The mean of each target in the first fit; 0 without `standardize`."""
        self._fitted_features()
        return self.target_scaling.mean.numpy()

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """(rows,) or (rows, targets), as `y` was. `verbose` is taken as in Keras, and unused."""
        return self._by_rows(
            lambda rows: self._outputs(rows)["value"], x, batch_size, len(self.intercept)
        )

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """R² = 1 − squared error / variance; for several targets, the mean of theirs."""
        return self._measure(self._read(x, y, sample_weight, labelled=True))["r2"]

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {
            "target_shape": list(self._target_shape),
            "target_names": list(self._layout["target_names"]),
        }

    def _rows(self, x: Any, y: Any = None, *rest: Any, **keywords: Any) -> Rows:
        if (names := self._layout.get("target_names")) and hasattr(y, "columns"):
            exact = bool(keywords.get("expected") and keywords["expected"].exact)
            try:
                y = y[choose_columns(y, Features(len(names), tuple(names), exact))[0]]
            except DataError as error:
                raise DataError(f"In `y`: {error}") from error
        return super()._rows(x, y, *rest, **keywords)

    def _add_weights(self, width: int, **layout: Any) -> None:
        if "target_shape" not in layout:
            raise ValueError("A regressor gets its targets from `fit` or from `tfsom.load`.")
        self._target_shape: tuple[int, ...] = tuple(layout["target_shape"])
        self._add_hidden_and_output(width, int(np.prod(self._target_shape)))

    def _outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"value": tf.reshape(self._values(x), [-1, *self._target_shape])}

    def _targets(self, rows: Rows, request: training.Request) -> Targets:
        if request.classes is not None:
            raise ValueError("`classes` is for classifiers.")
        shape = self._target_shape if self.built else np.shape(next(rows.pieces()).y)[1:]
        count = int(np.prod(shape))
        for piece in request.validation.pieces() if request.validation else []:
            _with_targets(piece, count)
        if request.resumes:
            scale = scaling.Scaling(*self.target_scaling.get_weights())
        elif self.options.standardize:
            checked = (_with_targets(batch, count) for batch in rows.batches())
            targets = (batch._replace(x=batch.y) for batch in checked)
            towers = replicas.Towers.reading(self.distribute_strategy, rows)
            scale = scaling.moments(towers, targets).scaling()
        else:
            scale = scaling.Scaling.identity(count)

        def encode(batch: Batch) -> Batch:
            x, y, weight = _with_targets(batch, count)
            return Batch(x, (y - scale.mean) / scale.scale, weight)

        names = request.rows.target_names
        names = (self._layout.get("target_names") if is_numbered(names) else None) or names
        layout = {"target_shape": shape, "target_names": names}
        return Targets(layout, scale, encode)

    def _measure(self, rows: Rows) -> training.Logs:
        count = self.output_weights.shape[1]
        sums, total, origin = np.zeros((3, count)), 0.0, None
        for batch in rows.batches():
            x, y, weight = _with_targets(batch, count)
            # Sums around one of the targets do not cancel, whatever their offset.
            origin = y[weight.argmax()] if origin is None else origin
            parts = [(self._values(x).numpy() - y) ** 2, y - origin, (y - origin) ** 2]
            sums += np.einsum("r,prt->pt", weight, parts)
            total += weight.sum()
        error, mean, square = sums / total
        variance = square - mean**2
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
        unexplained = np.divide(error, variance, out=1.0 * (error > 0), where=variance > 0)
        loss = float(error.mean())
        return {"loss": loss, "rmse": loss**0.5, "r2": float(1 - unexplained.mean())}


def _with_targets(batch: Batch, count: int) -> Batch:
    """The batch with a checked float64 `y` of shape (rows, count), and always a weight."""
    if batch.y is None:
        raise DataError("This model needs targets: pass `y`, or a dataset of `(x, y)`.")
    y = as_numbers(batch.y, "`y`").astype(np.float64)
    if y.ndim > 2 or y.size != len(y) * count or not count:
        raise DataError(f"`y` must hold {count or 'some'} targets a row. Received shape: {y.shape}")
    y = y.reshape(len(y), count)
    return batch._replace(y=y).weighed()
