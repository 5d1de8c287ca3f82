"""The batch update: sum the rows of each best-matching unit (BMU), smooth, and blend."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.distances import observed
from tfsom.core.rows import Batch
from tfsom.som.space import Space

# Below this share of all weight, a smoothed sum is so near underflow that it has lost its digits.
UNREACHED = 1e-150


@graphs.traced
def sums_by_unit(batch: Batch, bmus: tf.Tensor, searched: tf.Tensor, gaps: bool) -> tf.Tensor:
    """[Σ weight·x | Σ weight] over the rows of each BMU, in float64.

    The shape is (units, features + 1). With `gaps`, each feature has a Σ weight of its own, over
    the rows that have it. `bmus` (rows, 1) are indices into `searched`, or −1 to leave a row out.
    """
    x, _, weight = batch
    units, features, bmus = tf.shape(searched)[0], tf.shape(x)[1], tf.reshape(bmus, [-1])

    def add(total: tf.Tensor, start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = graphs.block(x, start, stop)
        block = tf.cast(tf.concat(observed(block), axis=1) if gaps else block, tf.float64)
        if weight is not None:
            block *= weight[start:stop, None]
        return total + tf.math.unsorted_segment_sum(block, bmus[start:stop], units)

    size = tf.maximum(graphs.block_rows(features), units // 16 * 16)
    zeros = tf.zeros([units, (1 + gaps) * features], tf.float64)
    values = graphs.fold_blocks(add, zeros, tf.size(bmus), size)
    if gaps:
        return values
    counted = tf.ones_like(bmus, tf.float64) if weight is None else weight
    return tf.concat([values, tf.math.unsorted_segment_sum(counted, bmus, units)[:, None]], axis=1)


def smooth(sums: tf.Tensor, factors: Iterable[tuple[np.ndarray, np.ndarray]]) -> tf.Tensor:
    """Σ_k h(j, k) sums_k for all units j, from `Neighborhood.factors` of h."""
    total = None
    for down, across in factors:
        total = _add_smoothed(total, sums, down, across)
    return total


@graphs.lean
def _add_smoothed(
    total: tf.Tensor | None, sums: tf.Tensor, down: tf.Tensor, across: tf.Tensor
) -> tf.Tensor:
    """total + (down ⊗ across) · sums as two small products, with no units × units matrix."""
    lines, depth = tf.shape(down)[1], tf.shape(sums)[1]
    along_rows = across @ tf.reshape(sums, [lines, -1, depth])
    smoothed = tf.reshape(down @ tf.reshape(along_rows, [lines, -1]), [-1, depth])
    return smoothed if total is None else total + smoothed


def means(smoothed: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each unit's target, and the weight behind it, from smoothed `sums_by_unit`."""
    values, weight = smoothed[:, :features], smoothed[:, features:]
    return values / tf.maximum(weight, np.finfo(float).tiny), weight


def blend(
    codebook: tf.Tensor, target: tf.Tensor, weight: tf.Tensor, rate: tf.Tensor, space: Space
) -> tf.Tensor:
    """w + α (target − w). A unit that no row reaches keeps its weights."""
    reached = weight > tf.maximum(UNREACHED * tf.reduce_max(weight), 1e-300)
    step = tf.where(reached, rate, 0)
    return space.normalized((1 - step) * codebook + step * target)
