"""The ways to measure from a row z to a unit w, each value with its weight v.

A missing value has weight 0, and `seen` is the share of the feature weight that a row has:

    euclidean   d² = Σ v (z − w)² / seen
    manhattan   d = Σ v |z − w| / seen
    cosine      d = 1 − Σ v z w / √(Σ v z² · Σ v w²)

`rows` are [v·z | v]. Complete rows have one column for v, of ones, and others one for each feature.
`share` (features,) are the feature weights, which add up to 1, or None if they are equal. z and w
are already scaled by them.
"""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, devices
from tfsom.core.search import distances
from tfsom.som.targets import Means, Medians

# With fewer terms than this, a Manhattan search is over before XLA has compiled.
COMPILED_TERMS = 2**22


@dataclasses.dataclass(frozen=True)
class Euclidean:
    """Units are means."""

    name: ClassVar[str] = "euclidean"
    #: Whether only the direction from the origin counts. Rows and units then have length 1.
    directional: ClassVar[bool] = False
    #: Whether complete rows have their Euclidean neighbors, which one product finds.
    by_product: ClassVar[bool] = True

    def factor(self, weights: np.ndarray) -> np.ndarray:
        """The scale that multiplies each feature's term by its weight."""
        return np.sqrt(weights)

    def target(self, sample: np.ndarray, units: int) -> Any:
        """What a unit moves towards, prepared on a sample of z with NaN for its gaps."""
        return Means()

    def longest_step(self, sample: np.ndarray) -> np.ndarray | None:
        """The bound on z − w in the online rule, if there is one."""
        return None

    def constrained(self, w: tf.Tensor, share: Any, axis: int = 1) -> tf.Tensor:
        """The units after an update. `axis` is that of the features."""
        return w

    def scores(self, rows: tf.Tensor, w: tf.Tensor, share: Any, complete: bool) -> tf.Tensor:
        """(rows, units), lowest for the nearest unit. Here Σ v (w² − 2 z w), by one product."""
        w = steering(w, share)
        squares = tf.reduce_sum(w * w, 1, keepdims=True) if complete else w * w
        return distances.product(rows, tf.concat([-2 * w, squares], axis=1))

    def row_scores(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        """As `scores` for one row: z and v are (features, 1), and w is (features, units)."""
        return _column_sums(v * tf.square(z - w))

    def squared(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        """d² between rows and units that broadcast, by subtraction."""
        total = tf.reduce_sum(steering(v, share) * tf.square(z - w), axis=-1)
        return tf.math.divide_no_nan(total, seen(v, share))

    def table(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        """d² from each row to each unit, (rows, units). Differentiable."""
        origin = tf.stop_gradient(tf.reduce_mean(w, axis=0))
        z, w = z - origin, w - origin
        scores = self.scores(tf.concat([v * z, v], axis=1), w, share, complete=False)
        total = tf.nn.relu(scores + tf.reduce_sum(v * z * z, axis=1, keepdims=True))
        return tf.math.divide_no_nan(total, seen(v, share)[:, None])


@dataclasses.dataclass(frozen=True)
class Cosine(Euclidean):
    """Units are mean directions."""

    name = "cosine"
    directional = True

    def constrained(self, w: tf.Tensor, share: Any, axis: int = 1) -> tf.Tensor:
        squared = tf.reduce_sum(steering(w * w, share), axis, keepdims=True)
        return w * tf.math.rsqrt(tf.where(squared > 0, squared, 1))

    def scores(self, rows: tf.Tensor, w: tf.Tensor, share: Any, complete: bool) -> tf.Tensor:
        if complete:
            return super().scores(rows, w, share, complete)
        (z, v), w = tf.split(rows, 2, axis=1), steering(w, share)
        return -distances.product(z, w) * _inverse_root(distances.product(v, w * w))

    def row_scores(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        return -_column_sums(v * z * w) * _inverse_root(_column_sums(v * w * w))

    def squared(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        root = steering(tf.sqrt(v), share)
        a, b = (_direction(root * part) for part in (z, w))
        apart = tf.reduce_sum(tf.square(a - b), axis=-1) / 2
        # A unit that is 0 in all observed features is at a right angle.
        return tf.square(tf.where(tf.reduce_any(b != 0, axis=-1), apart, 1))

    def table(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        z *= _inverse_root(tf.reduce_sum(v * z * z, axis=1, keepdims=True))
        return tf.square(1 + self.scores(tf.concat([v * z, v], axis=1), w, share, complete=False))


@dataclasses.dataclass(frozen=True)
class Manhattan(Euclidean):
    """Units are medians."""

    name = "manhattan"
    by_product = False

    def factor(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def target(self, sample: np.ndarray, units: int) -> Any:
        return Medians.of(sample, units)

    def longest_step(self, sample: np.ndarray) -> np.ndarray | None:
        """Steps of bounded length lead towards the median, and not the mean."""
        typical = np.median(np.abs(sample - np.median(sample, axis=0)), axis=0)
        spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), 1)
        return np.where(typical > 0, typical, spread) / 2

    def scores(self, rows: tf.Tensor, w: tf.Tensor, share: Any, complete: bool) -> tf.Tensor:
        (z, v), count = unweighted(rows, tf.shape(w)[1]), tf.shape(rows)[0]
        v, columns = steering(v, share), tf.transpose(w)
        if devices.current().gpu:  # There, the search around it is compiled.
            return _absolute_differences(z, v, columns)
        # XLA compiles for each shape, so every block is padded to the same size.
        padding = [
            [0, tf.maximum(blocks.block_rows(tf.reduce_sum(tf.shape(w))) - count, 0)],
            [0, 0],
        ]
        return tf.cond(
            tf.cast(count, tf.int64) * tf.size(w, tf.int64) < COMPILED_TERMS,
            lambda: _absolute_differences(z, v, columns),
            lambda: _compiled_differences(tf.pad(z, padding), tf.pad(v, padding), columns)[:count],
        )

    def row_scores(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        return _column_sums(v * tf.abs(z - w))

    def squared(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        total = tf.reduce_sum(steering(v, share) * tf.abs(z - w), axis=-1)
        return tf.square(tf.math.divide_no_nan(total, seen(v, share)))

    def table(self, z: tf.Tensor, v: tf.Tensor, w: tf.Tensor, share: Any) -> tf.Tensor:
        return self.squared(z[:, None], v[:, None], w, share)


Metric = Euclidean
METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (Euclidean(), Cosine(), Manhattan())
}


def seen(v: tf.Tensor, share: Any) -> tf.Tensor:
    return tf.reduce_mean(v, axis=-1) if share is None else tf.reduce_sum(v * share, axis=-1)


def steering(values: tf.Tensor, share: Any) -> tf.Tensor:
    """With 0 for the features of weight 0."""
    return values if share is None else values * tf.sign(share)


def unweighted(rows: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """z and v from [v·z | v]."""
    weighted, v = tf.split(rows, [features, -1], axis=1, num=2)
    return tf.math.divide_no_nan(weighted, v), v


def _column_sums(terms: tf.Tensor) -> tf.Tensor:
    # XLA's product is faster than its sum.
    return tf.linalg.matvec(terms, tf.ones_like(terms[:, 0]), transpose_a=True)


def _inverse_root(squared: tf.Tensor) -> tf.Tensor:
    return tf.math.rsqrt(tf.maximum(squared, 1e-300 if squared.dtype == tf.float64 else 1e-36))


def _direction(z: tf.Tensor) -> tf.Tensor:
    return z * _inverse_root(tf.reduce_sum(z * z, axis=-1, keepdims=True))


def _absolute_differences(z: tf.Tensor, v: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.abs(z[:, :, None] - columns) * v[:, :, None], axis=1)


_compiled_differences = tf.function(_absolute_differences, jit_compile=True, autograph=False)
