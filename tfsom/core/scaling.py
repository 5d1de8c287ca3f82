"""Centring and scaling of features, kept inside a model."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsom.core import blocks, graphs
from tfsom.core.data.features import Features
from tfsom.core.data.rows import Batch
from tfsom.core.distribute import replicas
from tfsom.core.search import distances

# Or a rare level beside one common one would drown the other columns.
LEAST_CATEGORY_SCALE = 0.3


class Scaling(NamedTuple):
    """The map x → (x − mean) / scale. Both are (features,) float64."""

    mean: Any
    scale: Any

    @classmethod
    def identity(cls, features: int) -> "Scaling":
        return cls(np.zeros(features), np.ones(features))

    def as_arrays(self) -> "Scaling":
        return Scaling(np.asarray(self.mean), np.asarray(self.scale))

    def by_column(self, features: Features, variance: np.ndarray) -> "Scaling":
        """With one scale for the levels of each category, which together get variance 1."""
        scale = self.scale.copy()
        for span in features.categories:
            scale[span] = max(np.sqrt(variance[span].sum()), LEAST_CATEGORY_SCALE)
        return Scaling(self.mean, scale)

    def shifted(self, origin: Any) -> "Scaling":
        """The same for rows from which `origin` has been subtracted."""
        return Scaling(self.mean - origin, self.scale)

    def __call__(self, x: tf.Tensor, dtype: tf.DType | None = None) -> tf.Tensor:
        # In the mean's type throughout, so that neither an offset nor a scale costs digits.
        wide = self.mean.dtype
        centred = distances.centred(tf.cast(x, wide), self.mean, wide)
        return tf.cast(centred / self.scale, dtype or wide)


class Moments(NamedTuple):
    """Weighted statistics of each feature, all (features,)."""

    mean: np.ndarray
    variance: np.ndarray
    kurtosis: np.ndarray | None  # 3 for a Gaussian, and where there is none

    def scaling(self, features: Features | None = None, *, shared: bool = False) -> Scaling:
        """To mean 0 and variance 1. A constant feature keeps its scale.

        With `shared`, all get the root of the mean variance, which keeps their proportions.
        """
        variance = np.full_like(self.variance, self.variance.mean()) if shared else self.variance
        own = Scaling(self.mean, np.sqrt(np.where(variance > 0, variance, 1)))
        return own.by_column(features, variance) if features and not shared else own


def moments(
    towers: replicas.Towers,
    batches: Iterable[Batch],
    *,
    kurtosis: bool = False,
    gaps: bool = False,
) -> Moments:
    """The moments of all rows, in one pass; with `gaps`, of the values that are not NaN."""
    rest = (Batch(batch.x, None, batch.weight) for batch in batches)
    first = next(rest)
    # Sums around a row of the data do not cancel, whatever its offset.
    origin = first.x[0 if first.weight is None else first.weight.argmax()].astype(np.float64)
    if gaps:
        origin = np.nan_to_num(np.where(np.isnan(origin), np.fmax.reduce(first.x), origin))
    origin = towers.agreed(origin)
    every, order = itertools.chain([first], rest), 4 if kurtosis else 2
    weight, *sums = replicas.sum_over(towers, _power_sums, every, origin, order, gaps)
    mean, square, *higher = np.array(sums) / np.where(weight > 0, weight, 1)
    variance = square - mean**2
    variance[variance <= 1e-14 * square] = 0
    if not higher:
        return Moments(origin + mean, variance, None)
    with np.errstate(all="ignore"):
        fourth = higher[1] - 4 * mean * higher[0] + 6 * mean**2 * square - 3 * mean**4
        return Moments(origin + mean, variance, np.nan_to_num(fourth / variance**2, False, 3, 3, 3))


@graphs.lean
def _power_sums(batch: Batch, origin: tf.Tensor, order: int, gaps: bool) -> list[tf.Tensor]:
    """Σ weight · (x − origin)ᵏ for k from 0 to `order`."""
    rows, features = tf.unstack(tf.shape(batch.x))
    weight = tf.ones([rows], tf.float64) if batch.weight is None else batch.weight

    def add(sums: list[tf.Tensor], start: tf.Tensor, stop: tf.Tensor) -> list[tf.Tensor]:
        block = tf.cast(blocks.block(batch.x, start, stop), tf.float64)
        block = distances.centred(block, origin, tf.float64)
        block, *mask = distances.observed(block) if gaps else [block]
        powers = [*mask, *itertools.accumulate([block] * order, tf.multiply)]
        parts = (tf.linalg.matvec(power, weight[start:stop], True) for power in powers)
        return [total + part for total, part in zip(sums, parts, strict=True)]

    zeros = [tf.zeros_like(origin)] * (order + gaps)
    sums = blocks.fold_blocks(add, zeros, rows, blocks.block_rows(8 * features))
    return sums if gaps else [tf.reduce_sum(weight), *sums]


class Standardizer(keras.layers.Layer):
    """Holds a `Scaling` among a model's weights."""

    def __init__(self, features: int, *, name: str = "scaling") -> None:
        super().__init__(name=name, dtype="float64", trainable=False)
        self.mean = self.add_weight(shape=(features,), initializer="zeros", name="mean")
        self.scale = self.add_weight(shape=(features,), initializer="ones", name="scale")
        self.built = True

    def holders(self) -> Scaling:
        return Scaling(self.mean, self.scale)
