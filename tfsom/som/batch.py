"""The batch update: sum the rows of each best-matching unit (BMU), smooth, and blend."""

import tensorflow as tf

from tfsom.core import graphs, search
from tfsom.core.rows import Batch

# Below this, a smoothed sum is so near underflow that it has lost its digits.
UNREACHED = 1e-150


def exact_sums(batch: Batch, codebook: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`sums_by_unit` for the true BMUs."""
    return sums_by_unit(batch, search.nearest(batch.x, codebook), codebook)


@graphs.traced
def sums_by_unit(batch: Batch, bmus: tf.Tensor, searched: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Σ weight·x (units, features) and Σ weight (units,) over the rows of each BMU, in float64.

    `bmus` (rows, 1) are indices into `searched`, which has a row for each unit.
    """
    x, _, weight = batch
    units, features, bmus = tf.shape(searched)[0], tf.shape(x)[1], tf.reshape(bmus, [-1])

    def add(total: tf.Tensor, start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = tf.cast(graphs.block(x, start, stop), tf.float64)
        if weight is not None:
            block *= weight[start:stop, None]
        return total + tf.math.unsorted_segment_sum(block, bmus[start:stop], units)

    size = tf.maximum(graphs.block_rows(features), units // 16 * 16)
    values = graphs.fold_blocks(add, tf.zeros([units, features], tf.float64), tf.size(bmus), size)
    counted = tf.ones_like(bmus, tf.float64) if weight is None else weight
    return values, tf.math.unsorted_segment_sum(counted, bmus, units)


@graphs.traced
def update(
    codebook: tf.Tensor,
    values: tf.Tensor,
    counts: tf.Tensor,
    down: tf.Tensor,
    across: tf.Tensor,
    rate: tf.Tensor,
) -> tf.Tensor:
    """w_j + α (Σ_k h(j, k) values_k / Σ_k h(j, k) counts_k − w_j), of shape (units, features).

    The sums come from `sums_by_unit`, and the factors of h from `Grid.neighborhood`. A unit that
    no row reaches keeps its weights.
    """
    down /= tf.reduce_sum(counts)
    numerator = _smooth(values, down, across)
    denominator = _smooth(tf.expand_dims(counts, 1), down, across)
    step = tf.where(denominator > UNREACHED, rate, 0)
    return (1 - step) * codebook + tf.math.divide_no_nan(step, denominator) * numerator


def _smooth(values: tf.Tensor, down: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
    """(down ⊗ across) · values as two small products, with no units × units matrix."""
    lines, depth = tf.shape(down)[1], tf.shape(values)[1]
    along_rows = across @ tf.reshape(values, [lines, -1, depth])
    return tf.reshape(down @ tf.reshape(along_rows, [lines, -1]), [-1, depth])
