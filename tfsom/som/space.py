"""The space in which a map measures: a metric on scaled and weighted features."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.data.features import Features
from tfsom.core.limits import Limits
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
    limits: Limits | None = None  # x is clipped to them first

    @classmethod
    def of(
        cls, metric: Metric, features: Features, scaling: Scaling, limits: Limits, weights: Any
    ) -> "Space":
        """Where the values are known, it leaves out each step that would change nothing."""
        share = np.ones(features.width) if weights is None else weights.copy()
        factor = metric.factor(share)
        for span in features.categories:
            share[span] /= span.stop - span.start
        if tf.is_symbolic_tensor(scaling.mean):
            share = share * tf.cast(limits.low < limits.high, tf.float64)
            return cls(
                metric, share / tf.reduce_sum(share), scaling.mean, factor / scaling.scale, limits
            )
        (mean, scale), limits = scaling.as_arrays(), limits.as_arrays()
        bounded, factor = (limits.high < np.inf).any(), factor / scale
        share = share * (limits.low < limits.high)
        if not (bounded or mean.any() or (factor != 1).any()):
            return cls(metric, share / share.sum())
        return cls(metric, share / (share.sum() or 1), mean, factor, limits if bounded else None)

    def scaled(self, x: tf.Tensor) -> tf.Tensor:
        """z in the dtype of x, (rows, features)."""
        if self.origin is None:
            return x
        x = self.limits.clipped(x) if self.limits else x
        return distances.centred(x, self.origin, x.dtype) * tf.cast(self.factor, x.dtype)

    def embed(self, x: tf.Tensor) -> tf.Tensor:
        """z; for directions, of length √seen, so that Euclidean neighbors are those by angle."""
        z = self.scaled(x)
        return z * self._inverse_length(z) if self.metric.directional else z

    def normalized(self, x: Any) -> Any:
        """What a row adds to a unit: itself within the limits, or its direction from the origin."""
        x = self.limits.clipped(x) if self.limits else x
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

    def table(self, x: tf.Tensor, codebook: tf.Tensor, v: Any = None) -> tf.Tensor:
        """d² from each float64 row to each unit, (rows, units). Differentiable."""
        z = self.scaled(x)
        squared = self.metric.table(*weighted(z, v), self.scaled(codebook), self.share)
        squared = squared + self._beyond(x)[:, None] if self.limits else squared
        return tf.where(self.usable(z)[:, None], squared, FAR)

    def squared(self, x: tf.Tensor, w: tf.Tensor, v: Any = None) -> tf.Tensor:
        """d² from each float64 row to its own scaled unit, (rows,)."""
        squared = self.metric.squared(*weighted(self.scaled(x), v), w, self.share)
        return squared + self._beyond(x) if self.limits else squared

    def _beyond(self, x: tf.Tensor) -> tf.Tensor:
        """What clipping took from a row's squared distance. It is the same for all units."""
        assert self.limits
        return distances.squared_norms(self.limits.excess(x) * self.factor)

    def _inverse_length(self, z: tf.Tensor) -> tf.Tensor:
        # In float64, where no square of a float32 overflows.
        filled, mask = observed(tf.cast(z, tf.float64))
        squared = distances.squared_norms(filled)
        inverse = tf.sqrt(seen(mask, self.share) / tf.where(squared > 0, squared, 1))
        return tf.cast(inverse, z.dtype)[:, None]


def weighted(z: tf.Tensor, v: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """z with 0 for NaN, and each value's weight: 0 for NaN, and else that in `v`, or 1."""
    filled, mask = observed(z)
    return filled, mask if v is None else mask * tf.cast(v, mask.dtype)
