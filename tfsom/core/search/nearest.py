"""The nearest-prototype search.

Each group of nearby rows meets only the prototypes that the triangle inequality leaves, block
by block, in a float32 matrix product centred on the group's anchor. Rows whose winner is within
rounding error of a rival are then settled in float64. On a CPU, that graph wins only on large
jobs: `host` serves the others, and `few_features` those with rows of a few features.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import graphs
from tfsom.core.search import distances, few_features, host, pruning
from tfsom.core.search.distances import LARGEST_SQUARE, NO_UNIT

# From so many rows × units on, a graph is faster than NumPy, and wins back its tracing.
LARGE_JOB = 2**26
# From here on, pruning saves more than the exact search costs over a plain `lowest`.
PRUNED_ROWS, PRUNED_UNITS = 16_000, 4000


def nearest(x: Any, prototypes: Any, count: int = 1) -> Any:
    """The prototypes nearest to each row, as a float64 brute-force search would find them.

    Args:
        x: (rows, features), float32 or float64.
        prototypes: (prototypes, features), float64; at least `count` of them.
        count: 1, or 2 for the second nearest too.

    Returns:
        (rows, count) int32. Ties go to the lower index, and a row that is not finite gets -1.
    """
    if tf.executing_eagerly() and not graphs.has_gpu():
        rows, (units, features) = len(x), prototypes.shape
        large = rows * units >= LARGE_JOB
        if large and count == 1 and few_features.suits(units, features):
            return _with_few_features(x, prototypes, features)
        if not (large and rows >= PRUNED_ROWS and units > 100):
            return host.nearest(np.asarray(x), np.asarray(prototypes), count)
    return in_graph(x, prototypes, count)


def in_graph(x: Any, prototypes: Any, count: int = 1) -> tf.Tensor:
    """`nearest` in plain TensorFlow ops, which may be exported to where there is no XLA."""
    # As a tensor, `count` lets one graph serve both values, which halves the tracing.
    return _nearest(x, prototypes, np.int32(count))


def prunes(rows: int, units: int) -> bool:
    """Whether `in_graph` is faster than `lowest` of all scores."""
    return rows >= PRUNED_ROWS and units >= PRUNED_UNITS and not graphs.has_gpu()


def lowest(scores: tf.Tensor, count: int = 1) -> tf.Tensor:
    """Each row's 1 or 2 lowest columns, (rows, count) int32. Rounding decides a near-tie."""
    first = tf.argmin(scores, axis=1, output_type=tf.int32)
    if count == 1:
        return tf.expand_dims(first, 1)
    places = tf.stack([tf.range(tf.size(first)), first], axis=1)
    infinite = tf.fill(tf.shape(first), tf.constant(np.inf, scores.dtype))
    others = tf.tensor_scatter_nd_update(scores, places, infinite)
    return tf.stack([first, tf.argmin(others, axis=1, output_type=tf.int32)], axis=1)


@graphs.lean
def _with_few_features(x: tf.Tensor, prototypes: tf.Tensor, features: int) -> tf.Tensor:
    found = few_features.winners(x, prototypes, features)
    return _settled(tf.reshape(found, [-1, 1]), found == NO_UNIT, x, prototypes)


@graphs.lean
def _nearest(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    groups = pruning.group_rows(x, prototypes)
    found = tf.reshape(_search_groups(x, prototypes, groups, count), [-1, count])
    found = tf.gather(found, tf.math.invert_permutation(groups.order))
    return _settled(found, tf.reduce_any(found == NO_UNIT, axis=1), x, prototypes)


def _settled(found: tf.Tensor, unsure: tf.Tensor, x: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
    """`found`, (rows, count), with the exact winners in its `unsure` rows."""
    rows, count = tf.where(unsure), tf.shape(found)[1]

    def settle() -> tf.Tensor:
        distinct, copies = tf.gather_nd(x, rows), tf.range(tf.size(rows))
        # A repeated row draws many units onto itself, and settling their ties is slow. A GPU has
        # no kernel to find them.
        if not graphs.has_gpu():
            distinct, copies = tf.raw_ops.UniqueV2(x=distinct, axis=[0])
        distinct = tf.ensure_shape(distinct, [None, None])
        exact = tf.reshape(_search_in_float64(distinct, prototypes, count), [-1, count])
        return tf.tensor_scatter_nd_update(found, rows, tf.gather(exact, copies))

    return tf.cond(tf.size(rows) > 0, settle, lambda: found)


def _search_groups(
    x: tf.Tensor, prototypes: tf.Tensor, groups: pruning.Groups, count: tf.Tensor
) -> tf.Tensor:
    """Winners for x[groups.order] in float32; NO_UNIT wherever rounding could matter."""
    features = tf.shape(x)[1]
    ends = tf.cumsum(groups.sizes)
    occupied = _indices(groups.sizes > 0)

    def search_group(index: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        group = tf.gather(occupied, index)
        size, end = tf.gather(groups.sizes, group), tf.gather(ends, group)
        anchor = tf.gather(groups.anchors, group // pruning.RINGS)
        bounds = tf.gather(groups.bounds, group // pruning.RINGS)

        def local(points: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
            return distances.centred(tf.gather(points, chosen), anchor, tf.float32)

        rows = local(x, groups.order[end - size : end])
        closest = local(prototypes, tf.math.top_k(-bounds, count).indices)
        reach = _reach(rows, distances.squared_norms(closest), count)
        widest = tf.reduce_max(tf.where(tf.math.is_nan(reach), np.inf, reach))
        candidates = _indices(~(bounds > widest))
        score = distances.Scorer(local(prototypes, candidates))
        tolerance = _tolerance(_reach(rows, score.norms, count), features)

        def search_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            return _clear_winners(
                score(graphs.block(rows, start, stop)), tolerance[start:stop], count
            )

        found = graphs.map_blocks(
            search_block, size, graphs.block_rows(tf.size(candidates)), tf.int32
        )
        found = tf.where(tf.reduce_all(score.norms < LARGEST_SQUARE), found, NO_UNIT)
        return tf.gather(tf.concat([[NO_UNIT], candidates], axis=0), found + 1)

    return graphs.map_blocks(search_group, tf.size(occupied), 1, tf.int32)


def _indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def _reach(rows: tf.Tensor, norms: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """How far from the origin each row's winners can lie, given some prototypes' squared norms.

    If `count` prototypes lie within c, then |w| ≤ |x| + |x − w| ≤ 2|x| + c. That is widened
    for rounding and for squares that underflow.
    """
    closest = tf.sqrt(-tf.reduce_min(tf.math.top_k(-norms, count).values))
    floor = np.finfo(rows.dtype.as_numpy_dtype).tiny ** 0.5 * 1e4
    return 2.002 * tf.math.reduce_euclidean_norm(rows, axis=1) + (1.001 * closest + floor)


def _tolerance(reach: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    """The rounding error in the difference of two scores of prototypes within `reach`."""
    epsilon = np.finfo(reach.dtype.as_numpy_dtype).eps * (4 if graphs.tf32_in_use() else 1)
    return epsilon * (8 + 2 * tf.sqrt(tf.cast(features, reach.dtype))) * tf.square(reach)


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


@graphs.traced
def _search_in_float64(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Exact winners: a float64 product draws up a shortlist, and subtraction decides."""
    units, features = tf.unstack(tf.shape(prototypes))
    origin = tf.gather(prototypes, units // 2)
    score = distances.Scorer(distances.centred(prototypes, origin, tf.float64))

    def settle_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = tf.cast(graphs.block(x, start, stop), tf.float64)
        rows = distances.centred(block, origin, tf.float64)
        scores = score(rows)
        last = -tf.reduce_min(tf.math.top_k(-scores, count).values, axis=1)
        limit = last + _tolerance(_reach(rows, score.norms, count), features)
        shortlist = tf.where(scores - tf.expand_dims(limit, 1) <= 0)
        row, unit = tf.unstack(tf.cast(shortlist, tf.int32), num=2, axis=1)
        squared = distances.chosen_pairs(block, row, prototypes, unit)

        def lowest(squared: tf.Tensor) -> tf.Tensor:
            least = tf.gather(tf.math.unsorted_segment_min(squared, row, stop - start), row)
            tied = tf.where((squared == least) & tf.math.is_finite(least), unit, units)
            return tf.math.unsorted_segment_min(tied, row, stop - start)

        first = lowest(squared)
        second = lowest(tf.where(unit == tf.gather(first, row), tf.float64.max, squared))
        found = tf.reshape(tf.stack([first, second], axis=1)[:, :count], [-1])
        return tf.where(found < units, found, NO_UNIT)

    size = graphs.block_rows(units + features)
    return graphs.map_blocks(settle_block, tf.shape(x)[0], size, tf.int32)
