"""The ELM for numbers."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import saving, scaling, standardize
from tfsom.core.checks import DataError
from tfsom.core.data import sampling
from tfsom.core.data.features import Expected, Features, is_numbered
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.data.tables import choose_columns, is_table
from tfsom.core.data.values import as_numbers
from tfsom.core.distribute import replicas
from tfsom.core.export import float64, portable
from tfsom.core.training.trainer import Logs, Request, Trainer
from tfsom.elm import extrapolation
from tfsom.elm.extrapolation import Extrapolation, LinearTrend
from tfsom.elm.model import ELM
from tfsom.elm.parameters import FLOAT32_REMEDY, Layers, Statistics
from tfsom.elm.trainer import ELMTrainer, Targets

TREND_ROWS, TREND_VALUES = 2000, 2**20


class Parameters(NamedTuple):
    layers: Layers
    penalty: Any  # λ = 1 / C
    statistics: Statistics
    extrapolation: Extrapolation
    target_shape: list[int]

    def values(self, x: Any) -> tf.Tensor:
        own = self.layers
        return extrapolation.answers(
            own(x), own.limits.compressed(x), own.scaling, self.extrapolation
        )

    def outputs(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"value": tf.reshape(self.values(x), [-1, *self.target_shape])}

    def as_portable(self) -> portable.Portable:
        layers, (mean, scale) = self.layers, self.layers.target_scaling.as_arrays()
        examples = portable.examples(layers.scaling, layers.limits)
        centred = self._replace(
            layers=layers.centred()._replace(target_scaling=layers.target_scaling.shifted(mean)),
            extrapolation=self.extrapolation.shifted(mean),
        )
        wide = float64.is_needed(mean, scale)

        def outputs(own: Parameters, x: tf.Tensor) -> dict[str, tf.Tensor]:
            values = tf.where(portable.has_infinity(x)[:, None], np.nan, own.values(x))
            values = float64.plus(values, mean) if wide else values + np.float32(mean)
            return {"value": tf.reshape(values, [-1, *self.target_shape])}

        # Unscaled targets have the scale 1, whatever their size.
        spread = np.maximum(scale, self.values(examples).numpy().std(axis=0) * (not mean.any()))
        origin, spread = layers.scaling.mean.numpy(), spread.reshape(self.target_shape)
        return portable.Portable(
            outputs, centred, origin, examples, "value", spread, FLOAT32_REMEDY
        )

    def measure(self, rows: Rows) -> Logs:
        count = self.layers.beta.shape[1]
        sums, total, origin = np.zeros((3, count)), 0.0, None
        for batch in rows.batches():
            x, y, weight, _ = _with_targets(batch, count)
            # Sums around one of the targets do not cancel, whatever their offset.
            origin = y[weight.argmax()] if origin is None else origin
            parts = [(self.values(x).numpy() - y) ** 2, y - origin, (y - origin) ** 2]
            sums += np.einsum("r,prt->pt", weight, parts)
            total += weight.sum()
        error, mean, square = sums / total
        variance = square - mean**2
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
        unexplained = np.divide(error, variance, out=1.0 * (error > 0), where=variance > 0)
        loss = float(error.mean())
        return {"loss": loss, "rmse": loss**0.5, "r2": float(1 - unexplained.mean())}


@keras.saving.register_keras_serializable(saving.PACKAGE)
class ELMRegressor(ELM):
    """An `ELM` for one target or many. It predicts Hβ + `intercept`, in the shape of `y`.

    With `standardize="auto"`, it follows a linear trend beyond the training rows, and stays near
    the range of their targets.
    """

    @property
    def intercept(self) -> np.ndarray:
        """The mean of each target in the first fit; 0 without `standardize`."""
        return self.snapshot().layers.target_scaling.mean.numpy()

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: Any = None) -> np.ndarray:
        """(rows,) or (rows, targets), as `y` was. `verbose` is taken as in Keras, and unused."""
        own = self.snapshot()
        return self._by_rows(
            lambda rows: own.outputs(rows)["value"], x, batch_size, own.layers.beta.shape[1]
        )

    def score(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """R² = 1 − squared error / variance; for several targets, the mean of theirs."""
        return self.snapshot().measure(self._read(x, y, sample_weight, labelled=True))["r2"]

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {
            "target_shape": list(self._shape.layout["target_shape"]),
            "target_names": list(self._shape.layout["target_names"]),
        }

    def _rows(self, x: Any, y: Any = None, *rest: Any, **keywords: Any) -> Rows:
        if (names := self._shape.layout.get("target_names")) and is_table(y):
            expected = Expected(Features(len(names), tuple(names)), keywords["expected"].fitting)
            try:
                keys = choose_columns(y, expected)[0]
                y = {key: y[key] for key in keys}
            except DataError as error:
                raise DataError(f"In `y`: {error}") from error
        return super()._rows(x, y, *rest, **keywords)

    def _add_weights(self, width: int, **layout: Any) -> None:
        if "target_shape" not in layout:
            raise ValueError("A regressor gets its targets from `fit` or from `tfsom.load`.")
        self._add_hidden_and_output(width, count := int(np.prod(layout["target_shape"])), layout)
        self.trend = LinearTrend(width, count)

    def _holders(self) -> Parameters:
        return Parameters(
            *self._shared_holders(),
            Extrapolation(*self.trend.weights),
            list(self._shape.layout["target_shape"]),
        )

    def _trainer(self, request: Request) -> Trainer:
        return _Trainer(self.options, request)


class _Trainer(ELMTrainer):
    def _completed(self, layers: Layers, penalty: Any, statistics: Statistics) -> Parameters:
        shape = list(self.layout["target_shape"])
        return Parameters(layers, penalty, statistics, self._extrapolation(), shape)

    def _extrapolation(self) -> Extrapolation:
        count, width = len(self.targets.scaling.mean), self.held.features.width
        if self.options.standardize != standardize.AUTO or self.options.kernel is not None:
            return Extrapolation.none(width, count)

        def scaled(x: np.ndarray) -> np.ndarray:
            mean, scale = self.scaling.as_arrays()
            return (self.limits.compressed(x.astype(float)) - mean) / scale

        _, y, weight, _ = _with_targets(self.held.data, count)
        size = min(TREND_ROWS, TREND_VALUES // width + 20)
        sample = _with_targets(sampling.fixed_sample(self.held, size).data, count)
        sample, y = sample._replace(x=scaled(sample.x)), y[weight > 0]
        box = scaled(np.array(self.request.rows.extremes[:2]))
        found = Extrapolation.of(sample, box, np.array([y.min(axis=0), y.max(axis=0)]))
        if not (self.request.earlier and self.earlier):
            return found
        rows = self.earlier.rows * len(sample.x) / self.request.rows.count
        return self.request.earlier.extrapolation.then(found, sample, rows)

    def _targets(self) -> Targets:
        rows, request, known = self.rows, self.request, self.request.layout
        if request.classes is not None:
            raise ValueError("`classes` is for classifiers.")
        shape = tuple(known["target_shape"]) if known else np.shape(next(rows.pieces()).y)[1:]
        count = int(np.prod(shape))
        for piece in request.validation.pieces() if request.validation else []:
            _with_targets(piece, count)
        if request.earlier:
            scale = request.earlier.layers.target_scaling.as_arrays()
        elif self.options.standardize:
            checked = (_with_targets(batch, count) for batch in rows.batches())
            targets = (batch._replace(x=batch.y) for batch in checked)
            towers = replicas.Towers.reading(request.strategy, rows)
            scale = scaling.moments(towers, targets).scaling()
        else:
            scale = scaling.Scaling.identity(count)

        def encode(batch: Batch) -> Batch:
            x, y, weight, _ = _with_targets(batch, count)
            return Batch(x, (y - scale.mean) / scale.scale, weight)

        names = request.rows.target_names
        names = (known.get("target_names") if is_numbered(names) else None) or names
        layout = {"target_shape": shape, "target_names": names}
        return Targets(layout, scale, encode)


def _with_targets(batch: Batch, count: int) -> Batch:
    """The batch with a checked float64 `y` of shape (rows, count), and always a weight."""
    if batch.y is None:
        raise DataError("This model needs targets: pass `y`, or a dataset of `(x, y)`.")
    y = as_numbers(batch.y, "`y`").astype(np.float64)
    if y.ndim > 2 or y.size != len(y) * count or not count:
        raise DataError(f"`y` must hold {count or 'some'} targets a row. Received shape: {y.shape}")
    y = y.reshape(len(y), count)
    return batch._replace(y=y).weighed()
