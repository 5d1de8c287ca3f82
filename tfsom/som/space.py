"""The space in which a map measures: a metric on scaled and weighted features."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.scaling import Scaling
from tfsom.core.search import distances
from tfsom.core.search.distances import observed
from tfsom.som.metrics import Metric, seen

# The squared distance from a row that has nothing to measure.
FAR = 1e300


class Space(NamedTuple):
    """z = (x − origin) · factor, or x without them. All arrays are (features,) float64.

    Here a missing value is NaN.
    """

    metric: Metric
    share: Any  # the feature weights, adding up to 1
    origin: Any = None
    factor: Any = None

    @classmethod
    def of(cls, metric: Metric, width: int, scaling: Scaling | None, weights: Any) -> "Space":
        if scaling is None and weights is None:
            return cls(metric, np.full(width, 1 / width))
        mean, scale = scaling or Scaling.identity(width)
        weights = np.ones(width) if weights is None else weights
        return cls(metric, weights / weights.sum(), mean, metric.factor(weights) / scale)

    def scaled(self, x: tf.Tensor) -> tf.Tensor:
        """z in the dtype of x, (rows, features)."""
        if self.origin is None:
            return x
        return distances.centred(x, self.origin, x.dtype) * tf.cast(self.factor, x.dtype)

    def embed(self, x: tf.Tensor) -> tf.Tensor:
        """z; for directions, of length √seen, so that Euclidean neighbors are those by angle."""
        z = self.scaled(x)
        return z * self._inverse_length(z) if self.metric.directional else z

    def normalized(self, x: Any) -> Any:
        """What a row adds to a unit: itself, or its direction from the origin."""
        if not self.metric.directional:
            return x
        x, origin = tf.cast(x, tf.float64), 0 if self.origin is None else self.origin
        return origin + (x - origin) * self._inverse_length(self.scaled(x))

    def at_length_of(self, x: tf.Tensor, units: Any) -> Any:
        """Each row's unit; for directions, as long as the row in its observed features."""
        if not self.metric.directional:
            return units
        (z, mask), origin = observed(self.scaled(x)), 0 if self.origin is None else self.origin
        lengths = (tf.norm(part, axis=1, keepdims=True) for part in (z, self.scaled(units) * mask))
        return origin + (units - origin) * tf.math.divide_no_nan(*lengths)

    def usable(self, z: tf.Tensor) -> tf.Tensor:
        """Which rows have a value that counts and, for directions, is not 0."""
        filled, mask = observed(z)
        counted = tf.abs(filled) if self.metric.directional else mask
        return tf.reduce_any((counted > 0) & (self.share > 0), axis=-1)

    def table(self, z: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        """d² from each scaled row to each unit, (rows, units). Differentiable."""
        squared = self.metric.table(*observed(z), w, self.share)
        return tf.where(self.usable(z)[:, None], squared, FAR)

    def _inverse_length(self, z: tf.Tensor) -> tf.Tensor:
        # In float64, where no square of a float32 overflows.
        filled, mask = observed(tf.cast(z, tf.float64))
        squared = distances.squared_norms(filled)
        inverse = tf.sqrt(seen(mask, self.share) / tf.where(squared > 0, squared, 1))
        return tf.cast(inverse, z.dtype)[:, None]
