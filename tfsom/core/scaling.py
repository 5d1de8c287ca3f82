"""Centring and scaling of features, kept inside a model."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, replicas
from tfsom.core.rows import Batch


class Scaling(NamedTuple):
    """The map x → (x − mean) / scale. Both are (features,) float64."""

    mean: Any
    scale: Any

    @classmethod
    def identity(cls, features: int) -> "Scaling":
        return cls(np.zeros(features), np.ones(features))

    def __call__(self, x: tf.Tensor, dtype: tf.DType = tf.float64) -> tf.Tensor:
        # In float64 throughout, so that neither an offset nor an extreme scale costs digits.
        return tf.cast(
            distances.centred(tf.cast(x, tf.float64), self.mean, tf.float64) / self.scale, dtype
        )


def standardizing(
    strategy: tf.distribute.Strategy, batches: Iterable[Batch], *, shared: bool = False
) -> Scaling:
    """Each feature's weighted mean and standard deviation, or 1 for a constant feature.

    With `shared`, all features get the root of the mean variance, which keeps their proportions.
    """
    rest = (batch._replace(y=None) for batch in batches)
    first = next(rest)
    # Sums around a row of the data do not cancel, whatever its offset.
    origin = first.x[0 if first.weight is None else first.weight.argmax()].astype(np.float64)
    sums = replicas.sum_over(strategy, _power_sums, itertools.chain([first], rest), origin)
    weight, linear, square = (part.numpy() for part in sums)
    mean, square = linear / weight, square / weight
    variance = square - mean**2
    variance[variance <= 1e-14 * square] = 0
    variance = np.full_like(variance, variance.mean()) if shared else variance
    return Scaling(origin + mean, np.sqrt(np.where(variance > 0, variance, 1)))


@graphs.traced
def _power_sums(batch: Batch, origin: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    rows, features = tf.unstack(tf.shape(batch.x))
    weight = tf.ones([rows], tf.float64) if batch.weight is None else batch.weight

    def add(sums: list[tf.Tensor], start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
        block = tf.cast(graphs.block(batch.x, start, stop), tf.float64)
        block = distances.centred(block, origin, tf.float64)
        parts = (tf.linalg.matvec(b, weight[start:stop], True) for b in (block, tf.square(block)))
        return [total + part for total, part in zip(sums, parts, strict=True)]

    zeros = tf.zeros_like(origin)
    sums = graphs.fold_blocks(add, [zeros, zeros], rows, graphs.block_rows(8 * features))
    return tf.reduce_sum(weight), *sums


class Standardizer(keras.layers.Layer):
    """Holds a `Scaling` among a model's weights."""

    def __init__(self, features: int, *, name: str = "scaling") -> None:
        super().__init__(name=name, dtype="float64", trainable=False)
        self.mean = self.add_weight(shape=(features,), initializer="zeros", name="mean")
        self.scale = self.add_weight(shape=(features,), initializer="ones", name="scale")
        self.built = True

    def read(self) -> Scaling:
        return Scaling(*map(tf.convert_to_tensor, (self.mean, self.scale)))

    def write(self, scaling: Sequence[Any]) -> None:
        self.set_weights([np.asarray(part) for part in scaling])
