"""The space in which a map measures: scaled and weighted features, a metric, and gaps.

With z = (x − origin) · factor, and `seen` the share of the feature weight that a row has values
for, sums run over the observed features:

    euclidean   d² = Σ (z − w)² / seen
    manhattan   d = Σ |z − w| / seen
    cosine      d = 1 − Σ z w / √(Σ z² · Σ w²)
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import distances
from tfsom.core.distances import observed
from tfsom.core.scaling import Scaling

METRICS = ("euclidean", "cosine", "manhattan")
# The squared distance from a row that has nothing to measure.
FAR = 1e300


class Space(NamedTuple):
    """All arrays are (features,) float64. Without `origin` and `factor`, z is x."""

    metric: str
    share: tf.Tensor  # the feature weights, adding up to 1
    origin: tf.Tensor | None = None
    factor: tf.Tensor | None = None

    @classmethod
    def of(cls, metric: str, width: int, scaling: Scaling | None, weights: Any) -> "Space":
        if scaling is None and weights is None:
            return cls(metric, tf.constant(np.full(width, 1 / width)))
        mean, scale = map(tf.convert_to_tensor, scaling or Scaling.identity(width))
        weights = np.ones(width) if weights is None else weights
        factor = (weights if metric == "manhattan" else np.sqrt(weights)) / scale
        return cls(metric, tf.constant(weights / weights.sum()), mean, factor)

    def scaled(self, x: tf.Tensor) -> tf.Tensor:
        """z in the dtype of x, (rows, features). NaN stays."""
        if self.origin is None:
            return x
        return distances.centred(x, self.origin, x.dtype) * tf.cast(self.factor, x.dtype)

    def embed(self, x: tf.Tensor, gaps: bool = False) -> tf.Tensor:
        """z; for the cosine, of length √seen, so that Euclidean neighbors are those by angle."""
        z = self.scaled(x)
        return z * self._inverse_length(z, gaps) if self.metric == "cosine" else z

    def normalized(self, x: tf.Tensor, gaps: bool = False) -> tf.Tensor:
        """What a row adds to a unit: itself or, for the cosine, its direction from the origin."""
        if self.metric != "cosine":
            return x
        if self.origin is None:
            return self.embed(x, gaps)
        x = tf.cast(x, tf.float64)
        return self.origin + (x - self.origin) * self._inverse_length(self.scaled(x), gaps)

    def at_length_of(self, x: tf.Tensor, units: Any) -> Any:
        """Each row's unit; for the cosine, as long as the row in its observed features."""
        if self.metric != "cosine":
            return units
        (z, mask), origin = observed(self.scaled(x)), 0 if self.origin is None else self.origin
        lengths = (tf.norm(part, axis=1, keepdims=True) for part in (z, self.scaled(units) * mask))
        return origin + (units - origin) * tf.math.divide_no_nan(*lengths)

    def usable(self, z: tf.Tensor) -> tf.Tensor:
        """Which rows have a value that counts and, for the cosine, is not 0."""
        filled, mask = observed(z)
        evidence = tf.abs(filled) if self.metric == "cosine" else mask
        return tf.reduce_any((evidence > 0) & (self.share > 0), axis=-1)

    def seen(self, mask: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(mask * tf.cast(self.share, mask.dtype), axis=-1)

    def squared(self, z: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        """d² between embedded rows and units, which broadcast, by subtraction."""
        z, mask = observed(z)
        if self.metric == "cosine":
            a, b = (tf.math.l2_normalize(part, -1, epsilon=1e-300) for part in (z, w * mask))
            apart = tf.reduce_sum(tf.square(a - b), axis=-1) / 2
            # A unit that is 0 in all observed features is at a right angle.
            return tf.square(tf.where(tf.reduce_any(b != 0, axis=-1), apart, 1))
        gaps = (z - w) * mask
        if self.metric == "manhattan":
            return tf.square(
                tf.math.divide_no_nan(tf.reduce_sum(tf.abs(gaps), -1), self.seen(mask))
            )
        return tf.math.divide_no_nan(tf.reduce_sum(tf.square(gaps), axis=-1), self.seen(mask))

    def table(self, z: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        """d² from each embedded row to each unit, (rows, units). Differentiable."""
        filled, mask = observed(z)
        if self.metric == "manhattan":
            squared = self.squared(z[:, None], w)
        elif self.metric == "cosine":
            directions = tf.math.l2_normalize(filled, 1, epsilon=1e-300)
            lengths = tf.maximum(distances.product(mask, tf.square(w)), 1e-300)
            squared = tf.square(1 - distances.product(directions, w) * tf.math.rsqrt(lengths))
        else:
            scores, norms = masked_scores(z, w, tf.float64)
            squared = tf.math.divide_no_nan(
                tf.nn.relu(scores + norms[:, None]), self.seen(mask)[:, None]
            )
        return tf.where(self.usable(z)[:, None], squared, FAR)

    def _inverse_length(self, z: tf.Tensor, gaps: bool) -> tf.Tensor:
        filled, mask = observed(z) if gaps else (z, None)
        # In float64, where no square of a float32 overflows.
        squared = distances.squared_norms(tf.cast(filled, tf.float64))
        seen = 1 if mask is None else tf.cast(self.seen(mask), tf.float64)
        inverse = tf.sqrt(seen / tf.where(squared > 0, squared, 1))
        return tf.cast(inverse, z.dtype)[:, None]


def masked_scores(z: tf.Tensor, w: tf.Tensor, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
    """Σ (z − w)² over observed features as scores (rows, units) + norms (rows,), by one product."""
    origin = tf.stop_gradient(tf.cast(tf.reduce_mean(w, axis=0), z.dtype))
    z, mask = observed(distances.centred(z, origin, dtype))
    w = distances.centred(w, origin, dtype)
    factors = tf.concat([-2 * w, tf.square(w)], axis=1)
    return distances.product(tf.concat([z, mask], axis=1), factors), distances.squared_norms(z)
