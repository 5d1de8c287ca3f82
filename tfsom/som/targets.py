"""What a unit moves towards: the mean or the median of its rows, from sums over them.

`rows` are [v·z | v], as in `metrics`.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError

HISTOGRAM_VALUES = 2**22
LEAST_BINS, MOST_BINS = 32, 4096
# The histograms of so many units × features take 1 GB.
MOST_VALUES = 2**22


class Means(NamedTuple):
    def sums(
        self, rows: tf.Tensor, weight: tf.Tensor | None, bmus: tf.Tensor, units: tf.Tensor
    ) -> tf.Tensor:
        """Σ weight · [v·z | v] over the rows of each BMU."""
        rows = rows if weight is None else rows * weight[:, None]
        return tf.math.unsorted_segment_sum(rows, bmus, units)

    def values(self, smoothed: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each unit's target, and the weight behind it."""
        total, weight = tf.split(smoothed, [features, -1], axis=1, num=2)
        return total / tf.maximum(weight, np.finfo(weight.dtype.as_numpy_dtype).tiny), weight


class Medians(NamedTuple):
    """From histograms. These are each bin's lowest and highest value in a sample, (features, bins).

    Where a feature has no more distinct values than bins, each has its own, and medians are exact.
    """

    low: tf.Tensor
    high: tf.Tensor

    @classmethod
    def of(cls, sample: np.ndarray, units: int) -> "Medians":
        if units * sample.shape[1] > MOST_VALUES:
            raise DataError(
                f"A Manhattan map may have {MOST_VALUES:,} units × features. Received: "
                f"{units:,} × {sample.shape[1]:,}. Use fewer, or `algorithm='online'`."
            )
        most = int(np.clip(HISTOGRAM_VALUES // (units * sample.shape[1]), LEAST_BINS, MOST_BINS))
        ranges = [_ranges(np.sort(column[~np.isnan(column)]), most) for column in sample.T]
        count = max(len(own) for own in ranges)
        padded = np.array([np.pad(own, [(count - len(own), 0), (0, 0)], "edge") for own in ranges])
        return cls(*(ends.astype(sample.dtype) for ends in np.moveaxis(padded, 2, 0)))

    def sums(
        self, rows: tf.Tensor, weight: tf.Tensor | None, bmus: tf.Tensor, units: tf.Tensor
    ) -> tf.Tensor:
        """The weight of each BMU's rows in each bin, (units, features · bins)."""
        (features, bins), bmus = tf.unstack(tf.shape(self.low)), tf.reshape(bmus, [-1, 1])
        x, v = tf.math.divide_no_nan(rows[:, :features], rows[:, features:]), rows[:, features:]
        edges = (self.high[:, :-1] + self.low[:, 1:]) / 2
        places = tf.transpose(tf.searchsorted(edges, tf.transpose(x), side="right"))
        cells = (bmus * features + tf.range(features)) * bins + places
        weight = tf.ones_like(x) * (v if weight is None else v * weight[:, None])
        counts = tf.math.unsorted_segment_sum(weight, cells, units * features * bins)
        return tf.reshape(counts, [units, -1])

    def values(self, smoothed: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each unit's target, and the weight behind it, both (units, features)."""
        bins = tf.shape(self.low)[1]
        counts = tf.reshape(smoothed, [-1, features, bins])
        running = tf.cumsum(counts, axis=2)
        weight = running[:, :, -1]

        def crossing(mark: tf.Tensor) -> tf.Tensor:
            place = tf.minimum(tf.searchsorted(running, mark[:, :, None])[:, :, 0], bins - 1)
            above, inside = (tf.gather(part, place, batch_dims=2) for part in (running, counts))
            low, high = (
                tf.gather(tf.reshape(e, [-1]), place + tf.range(features) * bins) for e in self
            )
            return high - (high - low) * tf.math.divide_no_nan(above - mark, inside)

        # Where half of the weight ends between two values, the median is midway.
        slack = 1e-12 if weight.dtype == tf.float64 else 1e-6
        return (crossing(weight * (0.5 - slack)) + crossing(weight * (0.5 + slack))) / 2, weight


def _ranges(values: np.ndarray, most: int) -> np.ndarray:
    """(bins, 2) for sorted values: half of the cuts at quantiles, and half evenly spaced."""
    cuts = np.unique(values) if len(values) else np.zeros(1)
    if len(cuts) <= most:
        return np.c_[cuts, cuts]
    shares = np.arange(most // 2) / (most // 2)
    cuts = np.r_[np.quantile(values, shares), values[0] + shares * np.ptp(values)]
    starts = np.unique(np.searchsorted(values, cuts))
    return np.c_[values[starts], values[np.r_[starts[1:], len(values)] - 1]]
