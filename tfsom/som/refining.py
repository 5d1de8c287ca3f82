"""Least squared error for a codebook whose order no longer matters, as in compression.

A map gives many units to common rows, such as flat sky, where they hardly lower the error. So
between batch updates at radius 0, the units that are missed least move to badly served rows.
"""

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, search
from tfsom.core.rows import Batch
from tfsom.som import batch

# The share of the units that the first step moves. It falls to 0, and the last steps only settle.
MOVED_SHARE = 0.3
SETTLING_STEPS = 3


def refine(x: np.ndarray, codebook: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """A better codebook, (units, features), for the float32 rows `x`."""
    rows, moving = tf.constant(x), steps - SETTLING_STEPS
    for step in range(steps):
        codebook, squared, loss = (part.numpy() for part in _step(rows, codebook))
        count = min(
            int(len(codebook) * MOVED_SHARE * (1 - step / moving)), int(np.count_nonzero(squared))
        )
        if count > 0:
            # As k-means++ does, draw rows in proportion to their squared error.
            needy = np.argpartition(-squared / rng.exponential(size=len(x)), count - 1)[:count]
            codebook[np.argsort(loss)[:count]] = x[needy]
    return codebook


@graphs.lean
def _step(x: tf.Tensor, codebook: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new codebook, each row's squared error, and the cost of merging each unit away."""
    bmus = search.roughly_nearest(x, codebook)
    means, counts = batch.means(batch.sums_by_unit(Batch(x), bmus, codebook, False), tf.shape(x)[1])
    codebook, counts = tf.where(counts > 0, means, codebook), counts[:, 0]
    squared = distances.squared_norms(x - tf.gather(tf.cast(codebook, x.dtype), bmus[:, 0]))
    # Half a grey level off, since a row that lies on a unit takes the slow, exact search.
    pair, unit = search.roughly_nearest(codebook + 0.5, codebook, 2), tf.range(tf.size(counts))
    other = tf.maximum(tf.where(pair[:, 0] == unit, pair[:, 1], pair[:, 0]), 0)
    others = tf.gather(counts, other)
    gap = distances.squared_norms(codebook - tf.gather(codebook, other))
    loss = gap * tf.math.divide_no_nan(counts * others, counts + others)
    # Of two units that would merge into each other, one stays.
    stays = (tf.gather(other, other) == unit) & (unit > other)
    return codebook, squared, tf.where(stays, tf.float64.max, loss)
