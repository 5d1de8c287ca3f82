"""The usual range of each feature, and what becomes of gaps and of values beyond it."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.data.values import Extremes
from tfsom.core.layers import AddedWeights

# Beyond a limit, distances count in full up to this share of the range, and then by logarithm.
KNEE = 1 / 8


class Limits(NamedTuple):
    """All are (features,) float64, in the units of the data.

    A feature has no say unless low < high: all its values then count as `fill`. A constant has
    low = high, and one that had no values the empty range from ∞ to −∞.
    """

    low: Any
    high: Any
    fill: Any  # what a model that needs every value takes for a missing one

    @classmethod
    def open(cls, fill: np.ndarray, extremes: Extremes | None = None) -> "Limits":
        """Without bounds, except that a feature with no values has no say."""
        empty = np.zeros(len(fill), bool) if extremes is None else np.isnan(extremes.low)
        high = np.where(empty, -np.inf, np.inf)
        return cls(-high, high, np.where(empty, 0, fill))

    def as_arrays(self) -> "Limits":
        return Limits(*map(np.asarray, self))

    @property
    def empty(self) -> Any:
        """Which features had no values."""
        return self.low > self.high

    def shifted(self, origin: Any) -> "Limits":
        """The same for rows from which `origin` has been subtracted."""
        return Limits(*(own - origin for own in self))

    def lacks_values(self, x: Any) -> Any:
        """Which rows have only NaN in the features that have a say."""
        if not isinstance(x, np.ndarray):
            return _lacks_values(x, self)
        # One column clears most rows.
        found = np.isnan(x[:, np.argmax(np.asarray(self.low) < np.asarray(self.high))])
        if found.any():
            found[found] = _lacks_values(x[found], self).numpy()
        return found

    def clipped(self, x: Any) -> Any:
        """Each value moved to the nearest limit, in the type of x. NaN stays."""
        if isinstance(x, np.ndarray):
            low, high, fill = (np.asarray(own) for own in self)
            x = x.astype(np.result_type(x, np.float32))
            bound = np.flatnonzero(high < np.inf)
            inside = np.clip(x[:, bound], low[bound], high[bound])
            x[:, bound] = np.where((low < high)[bound], inside, fill[bound])
            return x
        low, high, fill = (tf.cast(own, x.dtype) for own in self)
        inside = tf.where(x < low, low, tf.where(x > high, high, x))
        return tf.where(self.low < self.high, inside, fill)

    def excess(self, x: tf.Tensor) -> tf.Tensor:
        """±k · log(1 + |x − clipped| / k) for the knee k; 0 for NaN. x has their type."""
        beyond, knee = x - self.clipped(x), self._knee()
        beyond = tf.where(tf.math.is_nan(beyond) | (self.low >= self.high), _like(x, 0), beyond)
        return tf.sign(beyond) * knee * tf.math.log1p(tf.abs(beyond) / knee)

    def compressed(self, x: Any) -> Any:
        """`clipped` + `excess`, with `fill` for NaN. An array may come back as it is."""
        if not isinstance(x, np.ndarray):
            return _compressed(x, self)
        (low, high, fill), found = self.as_arrays(), Extremes.of(x)
        changing = np.flatnonzero(found.gaps | (found.low < low) | (found.high > high))
        if not len(changing):
            return x
        # Few values change, so only those are worked on.
        part = x if 4 * len(changing) > len(low) else x[:, changing]
        own = np.arange(len(low)) if part is x else changing
        with np.errstate(over="ignore"):
            inside = (part >= low[own].astype(x.dtype)) & (part <= high[own].astype(x.dtype))
        rows, columns = np.divmod(np.flatnonzero(~inside), len(own))
        x, columns = x.copy(), own[columns]
        chosen = Limits(low[columns], high[columns], fill[columns])
        x[rows, columns] = _compressed_values(x[rows, columns].astype(np.float64), chosen)
        return x

    def expanded(self, x: np.ndarray) -> np.ndarray:
        """The values whose `compressed` form is x."""
        inside, knee = self.clipped(x), self._knee().numpy()
        beyond = np.where(np.asarray(self.low) < self.high, x - inside, 0)
        return inside + np.sign(beyond) * knee * np.expm1(np.minimum(np.abs(beyond) / knee, 300))

    def _knee(self) -> tf.Tensor:
        width = KNEE * (self.high - self.low)
        return tf.where((width > 0) & (width < np.inf), width, _like(width, 1))


def _compressed(x: tf.Tensor, limits: Limits) -> tf.Tensor:
    x = tf.cast(x, limits.fill.dtype)
    return tf.where(tf.math.is_nan(x), limits.fill, limits.clipped(x) + limits.excess(x))


_compressed_values = graphs.lean(_compressed)


@graphs.lean
def _lacks_values(x: tf.Tensor, limits: Limits) -> tf.Tensor:
    counted = limits.low < limits.high
    return ~tf.reduce_any(counted & ~tf.math.is_nan(x), axis=1) & tf.reduce_any(counted)


def _like(values: Any, number: float) -> tf.Tensor:
    return tf.constant(number, values.dtype)


class FeatureLimits(AddedWeights):
    """Holds `Limits` among a model's weights."""

    def __init__(self, features: int) -> None:
        super().__init__("limits", **Limits.open(np.zeros(features))._asdict())

    def holders(self) -> Limits:
        return Limits(*self.weights)
