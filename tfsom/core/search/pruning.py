"""A CPU's search of large jobs, in groups of nearby rows that leave out the prototypes far away.

A few prototypes serve as anchors. Rows are sorted by their nearest anchor, and into rings by
their distance to it. The grouping decides only how long the search takes, never its answer.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import blocks
from tfsom.core.search import distances
from tfsom.core.search.distances import LARGEST_SQUARE, NO_UNIT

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


def winners(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """As `nearest`, in float32; NO_UNIT wherever rounding could matter."""
    groups = group_rows(x, prototypes)
    found = tf.reshape(_search_groups(x, prototypes, groups, count), [-1, count])
    return tf.gather(found, tf.math.invert_permutation(groups.order))


def group_rows(x: tf.Tensor, prototypes: tf.Tensor) -> Groups:
    """Group x (rows, features) for a search of `prototypes`; one group where pruning cannot pay."""
    rows, units = tf.shape(x)[0], tf.shape(prototypes)[0]
    useful = tf.cast(tf.sqrt(tf.cast(units, tf.float32)), tf.int32)
    count = tf.minimum(tf.minimum(rows // ROWS_PER_ANCHOR, useful), MAX_ANCHORS)

    def one_group() -> Groups:
        anchor = tf.cast(tf.gather(prototypes, _spread(1, units)), x.dtype)
        return Groups(anchor, tf.zeros([1, units]), tf.range(rows), rows[None])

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
        block = distances.centred(blocks.block(x, start, stop), origin, tf.float32)
        anchor, lowest = distances.row_minima(score(block))
        squared = lowest + distances.squared_norms(block)
        outside = [tf.cast(squared > tf.gather(edge, anchor), tf.int32) for edge in edges]
        return anchor * RINGS + tf.add_n(outside)

    groups = blocks.map_blocks(group, rows, blocks.block_rows(2 * (count + features)), tf.int32)
    # A counting sort: tf.argsort would take as long as the search.
    members = tf.raw_ops.DynamicPartition(
        data=tf.range(rows), partitions=groups, num_partitions=MAX_ANCHORS * RINGS
    )
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(groups), groups, count * RINGS)
    return Groups(anchors, bounds, tf.concat(members, axis=0), sizes)


def _search_groups(
    x: tf.Tensor, prototypes: tf.Tensor, groups: Groups, count: tf.Tensor
) -> tf.Tensor:
    """Winners for x[groups.order], from products that are centred on each group's anchor."""
    features = tf.shape(x)[1]
    ends = tf.cumsum(groups.sizes)
    occupied = _indices(groups.sizes > 0)

    def search_group(index: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        group = tf.gather(occupied, index)
        size, end = tf.gather(groups.sizes, group), tf.gather(ends, group)
        anchor = tf.gather(groups.anchors, group // RINGS)
        bounds = tf.gather(groups.bounds, group // RINGS)

        def local(points: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
            return distances.centred(tf.gather(points, chosen), anchor, tf.float32)

        rows = local(x, groups.order[end - size : end])
        closest = local(prototypes, tf.math.top_k(-bounds, count).indices)
        reach = distances.reach(rows, distances.squared_norms(closest), count)
        widest = tf.reduce_max(tf.where(tf.math.is_nan(reach), np.inf, reach))
        candidates = _indices(~(bounds > widest))
        score = distances.Scorer(local(prototypes, candidates))
        tolerance = distances.tolerance(distances.reach(rows, score.norms, count), features)

        def search_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            return _clear_winners(
                score(blocks.block(rows, start, stop)), tolerance[start:stop], count
            )

        found = blocks.map_blocks(
            search_block, size, blocks.block_rows(tf.size(candidates)), tf.int32
        )
        found = tf.where(tf.reduce_all(score.norms < LARGEST_SQUARE), found, NO_UNIT)
        return tf.gather(tf.concat([[NO_UNIT], candidates], axis=0), found + 1)

    return blocks.map_blocks(search_group, tf.size(occupied), 1, tf.int32)


def _indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def _clear_winners(scores: tf.Tensor, tolerance: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Each row's `count` lowest columns; NO_UNIT for one that leads by less than `tolerance`."""

    def lowest(scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        column, value = distances.row_minima(scores)
        others, limit = distances.without(scores, column), value + tolerance
        clear = (tf.reduce_min(others, axis=1) > limit) & tf.math.is_finite(limit)
        return tf.where(clear, column, NO_UNIT), others

    def two_lowest() -> tf.Tensor:
        first, others = lowest(scores)
        return tf.reshape(tf.stack([first, lowest(others)[0]], axis=1), [-1])

    return tf.cond(count == 1, lambda: lowest(scores)[0], two_lowest)
