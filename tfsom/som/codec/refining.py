"""Least squared error for a codebook whose order no longer matters, as in compression.

A map gives many units to common rows, such as flat sky, where they hardly lower the error. So
between batch updates at radius 0, the units that are missed least move to badly served rows.
"""

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.search import distances
from tfsom.som.metrics import Euclidean
from tfsom.som.targets import Means
from tfsom.som.training.epoch import Rule, winners

# The share of the units that the first step moves. It falls to 0, and the last steps only settle.
MOVED_SHARE = 0.3
SETTLING_STEPS = 3


def refine(x: np.ndarray, codebook: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """A better codebook, (units, features), for the float32 rows `x`."""
    # Around mid-grey, float32 resolves a grey level in the largest blocks.
    x, codebook = x - 128, codebook.astype(np.float32) - 128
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
    return codebook.astype(float) + 128


@graphs.lean
def _step(x: tf.Tensor, codebook: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new codebook, each row's squared error, and the cost of merging each unit away."""
    rule, features = Rule(Euclidean(), None, complete=True), tf.shape(x)[1]
    rows, w = _with_ones(x), codebook
    bmus = winners(rows, w, rule)
    means, counts = Means().values(Means().sums(rows, None, bmus[:, 0], tf.shape(w)[0]), features)
    codebook, counts = tf.where(counts > 0, means, w), counts[:, 0]
    squared = distances.squared_norms(x - tf.gather(codebook, bmus[:, 0]))
    pair, unit = winners(_with_ones(codebook), codebook, rule, 2), tf.range(tf.size(counts))
    other = tf.where(pair[:, 0] == unit, pair[:, 1], pair[:, 0])
    others = tf.gather(counts, other)
    apart = distances.squared_norms(codebook - tf.gather(codebook, other))
    loss = apart * tf.math.divide_no_nan(counts * others, counts + others)
    # Of two units that would merge into each other, one stays.
    stays = (tf.gather(other, other) == unit) & (unit > other)
    return codebook, squared, tf.where(stays, tf.float32.max, loss)


def _with_ones(x: tf.Tensor) -> tf.Tensor:
    return tf.pad(x, [[0, 0], [0, 1]], constant_values=1)
