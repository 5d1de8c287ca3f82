"""Groups of nearby rows, so that the search can leave out prototypes that cannot win.

A few prototypes serve as anchors. Rows are sorted by their nearest anchor, and into rings by
their distance to it. The grouping decides only how long the search takes, never its answer.
"""

from typing import NamedTuple

import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.search import distances

MAX_ANCHORS = 64
ROWS_PER_ANCHOR = 4096
# An anchor's rows are split where they need more than these shares of the prototypes.
RING_SHARES = (1 / 16, 1 / 6, 2 / 5)
RINGS = len(RING_SHARES) + 1


class Groups(NamedTuple):
    """Group g is ring `g % RINGS` around anchor `g // RINGS`."""

    anchors: tf.Tensor  # (anchors, features), in the dtype of the rows
    bounds: tf.Tensor  # (anchors, prototypes): no prototype is nearer to the anchor than this
    order: tf.Tensor  # (rows,): row numbers, group by group
    sizes: tf.Tensor  # (groups,)


def group_rows(x: tf.Tensor, prototypes: tf.Tensor) -> Groups:
    """Group x (rows, features) for a search of `prototypes`; one group where pruning cannot pay."""
    rows, units = tf.shape(x)[0], tf.shape(prototypes)[0]
    useful = tf.cast(tf.sqrt(tf.cast(units, tf.float32)), tf.int32)
    count = tf.minimum(tf.minimum(rows // ROWS_PER_ANCHOR, useful), MAX_ANCHORS)

    def one_group() -> Groups:
        anchor = tf.cast(tf.gather(prototypes, _spread(1, units)), x.dtype)
        return Groups(anchor, tf.zeros([1, units]), tf.range(rows), rows[None])

    # A GPU is faster on a few large products than on many pruned ones.
    if graphs.has_gpu():
        return one_group()
    return tf.cond((count > 2) & (units > 100), lambda: _around(x, prototypes, count), one_group)


def _spread(count: tf.Tensor | int, size: tf.Tensor) -> tf.Tensor:
    """`count` numbers below `size`, at golden-ratio steps, which fall in step with no grid."""
    steps = tf.cast(tf.range(count), tf.float64) * ((5**0.5 - 1) / 2) + 0.47
    return tf.cast((steps % 1) * tf.cast(size, tf.float64), tf.int32)


def _around(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> Groups:
    rows, features = tf.unstack(tf.shape(x))
    units = tf.shape(prototypes)[0]
    anchors = tf.cast(tf.gather(prototypes, _spread(count, units)), x.dtype)
    squared = distances.all_pairs(anchors, prototypes)
    # Far above the rounding error of that product, far below any distance that prunes.
    margin = 1e-11 * tf.reduce_max(squared)
    bounds = tf.cast(tf.sqrt(tf.nn.relu(squared - margin)), tf.float32)

    # A row at distance r from its anchor needs the prototypes within 2r of it.
    ranked = tf.math.top_k(tf.gather(bounds, _spread(128, units), axis=1), 128).values
    edges = [tf.square(ranked[:, int(128 * (1 - share))] / 2) for share in RING_SHARES]
    origin = anchors[0]
    score = distances.Scorer(distances.centred(anchors, origin, tf.float32))

    def group(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = distances.centred(graphs.block(x, start, stop), origin, tf.float32)
        anchor, lowest = distances.row_minima(score(block))
        squared = lowest + distances.squared_norms(block)
        outside = [tf.cast(squared > tf.gather(edge, anchor), tf.int32) for edge in edges]
        return anchor * RINGS + tf.add_n(outside)

    groups = graphs.map_blocks(group, rows, graphs.block_rows(2 * (count + features)), tf.int32)
    # A counting sort: tf.argsort would take as long as the search.
    members = tf.raw_ops.DynamicPartition(
        data=tf.range(rows), partitions=groups, num_partitions=MAX_ANCHORS * RINGS
    )
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(groups), groups, count * RINGS)
    return Groups(anchors, bounds, tf.concat(members, axis=0), sizes)
