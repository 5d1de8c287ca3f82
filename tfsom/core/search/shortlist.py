"""The exact search in ops of fixed shapes, which XLA compiles.

A matrix product draws up a shortlist of one more than is asked for, and subtraction ranks it.
"""

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, graphs
from tfsom.core.search import distances
from tfsom.core.search.distances import LARGEST_SQUARE, NO_UNIT


@graphs.lean
def in_float32(x: tf.Tensor, prototypes: tf.Tensor, count: int) -> tf.Tensor:
    """As `nearest`, with NO_UNIT where rounding may have kept a winner off the shortlist.

    No step depends on a value, so a GPU never waits for the host.
    """
    size = tf.reduce_sum(tf.shape(prototypes))
    return blocks.map_even_blocks(
        lambda block: _ranked(block, prototypes, count, tf.float32), x, size, count
    )


@graphs.lean
def in_float64(x: tf.Tensor, prototypes: tf.Tensor, count: int) -> tf.Tensor:
    """As `nearest`. A block with a doubtful shortlist is subtracted from all prototypes."""

    def by_subtraction(rows: tf.Tensor) -> tf.Tensor:
        differences = tf.cast(rows, tf.float64)[:, None] - prototypes
        return distances.lowest(tf.reduce_sum(tf.square(differences), axis=2), count)

    def search(block: tf.Tensor) -> tf.Tensor:
        found = _ranked(block, prototypes, count, tf.float64)
        finite = tf.reduce_all(tf.math.is_finite(block), axis=1, keepdims=True)

        def settled() -> tf.Tensor:
            exact = blocks.map_even_blocks(by_subtraction, block, tf.size(prototypes), count)
            return tf.where(finite, exact, NO_UNIT)

        return tf.cond(tf.reduce_any(finite & (found == NO_UNIT)), settled, lambda: found)

    return blocks.map_even_blocks(search, x, tf.reduce_sum(tf.shape(prototypes)), count)


def _ranked(x: tf.Tensor, prototypes: tf.Tensor, count: int, dtype: tf.DType) -> tf.Tensor:
    x, (units, features) = tf.cast(x, tf.float64), tf.unstack(tf.shape(prototypes), 2)
    origin = tf.gather(prototypes, units // 2)
    score = distances.Scorer(distances.centred(prototypes, origin, dtype))
    rows = distances.centred(x, origin, dtype)
    scores, listed, values, squared = score(rows), [], [], []
    for _ in range(count + 1):
        unit, value = distances.row_minima(scores)
        scores = distances.without(scores, unit)
        listed.append(unit)
        values.append(value)
        exact = distances.squared_norms(x - tf.gather(prototypes, unit))
        # With too few prototypes, the list repeats one.
        squared.append(tf.where(tf.math.is_finite(value), exact, np.inf))
    reach = distances.reach(rows, score.norms, tf.minimum(count, units))
    limit = values[count - 1] + distances.tolerance(reach, features)
    sure = (tf.reduce_min(scores, axis=1) > limit) & tf.math.is_finite(limit)
    if dtype == tf.float32:
        sure &= tf.reduce_all(score.norms < LARGEST_SQUARE)
    shortlist, left, found = tf.stack(listed), tf.stack(squared), []
    for _ in range(count):
        found.append(tf.reduce_min(tf.where(left == tf.reduce_min(left, 0), shortlist, units), 0))
        left = tf.where(shortlist == found[-1], np.float64(np.inf), left)
    return tf.where(sure[:, None], tf.stack(found, axis=1), NO_UNIT)
