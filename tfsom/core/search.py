"""The nearest-prototype search.

Each group of nearby rows meets only the prototypes that the triangle inequality leaves, block
by block, in a float32 matrix product centred on the group's anchor. Rows whose winner is within
rounding error of a rival are then settled in float64. Many rows of a few features take the
`narrow` search in place of the product.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, narrow, pruning

NO_UNIT = -1
# Beyond this and its inverse, float32 scores overflow or lose their digits.
LARGEST_SQUARE = 1e30
# From here on, pruning saves more than the exact search costs over the rough one.
PRUNED_ROWS, PRUNED_UNITS = 16_000, 4000

# From rows, prototypes and a count to the winners, as `nearest`.
Search = Callable[[tf.Tensor, tf.Tensor, int], tf.Tensor]


def nearest(x: tf.Tensor, prototypes: tf.Tensor, count: int = 1) -> tf.Tensor:
    """The prototypes nearest to each row, as a float64 brute-force search would find them.

    Args:
        x: (rows, features), float32 or float64.
        prototypes: (prototypes, features), float64; at least `count` of them.
        count: 1, or 2 for the second nearest too.

    Returns:
        (rows, count) int32. Ties go to the lower index, and a row that is not finite gets -1.
    """
    # A user's graph may be exported, and run where there is no XLA.
    if count == 1 and tf.executing_eagerly() and narrow.suits(len(x), *prototypes.shape):
        return _Narrow(prototypes.shape[1], leeway=0)(x, prototypes, 1)
    # As a tensor, `count` lets one graph serve both values, which halves the tracing.
    return _nearest(x, prototypes, np.int32(count))


def quickest(rows: int, units: int, features: int) -> Search:
    """The fastest search for one winner at these sizes, if a near-tie may go either way."""
    if narrow.suits(rows, units, features):
        return _Narrow(features, leeway=0.01)
    return nearest if rows >= PRUNED_ROWS and units >= PRUNED_UNITS else roughly_nearest


@dataclasses.dataclass(frozen=True)
class _Narrow:
    features: int
    leeway: float

    def __call__(self, x: tf.Tensor, prototypes: tf.Tensor, count: int) -> tf.Tensor:
        return _narrowly_nearest(x, prototypes, np.float32(self.leeway), self.features)


@graphs.lean
def _narrowly_nearest(
    x: tf.Tensor, prototypes: tf.Tensor, leeway: tf.Tensor, features: int
) -> tf.Tensor:
    found = narrow.winners(x, prototypes, leeway, features)
    return _settled(tf.reshape(found, [-1, 1]), found == NO_UNIT, x, prototypes)


@graphs.lean
def _nearest(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    groups = pruning.group_rows(x, prototypes)
    found = tf.reshape(_search_groups(x, prototypes, groups, count), [-1, count])
    found = tf.gather(found, tf.math.invert_permutation(groups.order))
    return _settled(found, tf.reduce_any(found == NO_UNIT, axis=1), x, prototypes)


def roughly_nearest(x: tf.Tensor, prototypes: tf.Tensor, count: int = 1) -> tf.Tensor:
    """As `nearest`, but a near-tie may go either way. For use inside a graph, on finite rows.

    With no grouping and no look at rivals, this has a third of the cost on small inputs. A row
    is still settled if float32 cannot resolve its distance, so offset and scale do no harm.
    """
    units = tf.shape(prototypes)[0]
    origin = tf.cast(tf.reduce_mean(prototypes, axis=0), x.dtype)
    score = distances.Scorer(distances.centred(prototypes, origin, tf.float32))
    fits = tf.reduce_all(score.norms < LARGEST_SQUARE)

    def search_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        rows = distances.centred(graphs.block(x, start, stop), origin, tf.float32)
        scores, norms = score(rows), distances.squared_norms(rows)
        return ranked(scores, count, lambda lowest: fits & resolved(lowest, norms))

    size = graphs.block_rows(units + tf.shape(x)[1])
    found = tf.reshape(graphs.map_blocks(search_block, tf.shape(x)[0], size, tf.int32), [-1, count])
    return _settled(found, found[:, 0] == NO_UNIT, x, prototypes)


def ranked(scores: tf.Tensor, count: int, valid: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Each row's `count` lowest columns, flat; NO_UNIT first where its lowest is not `valid`."""
    first, lowest = distances.row_minima(scores)
    best = tf.where(valid(lowest), first, NO_UNIT)
    if count == 1:
        return best
    second, _ = distances.row_minima(distances.without(scores, first))
    return tf.reshape(tf.stack([best, second], axis=1), [-1])


def resolved(scores: tf.Tensor, norms: tf.Tensor) -> tf.Tensor:
    """Whether float32 has digits left for the squared distances `scores` + `norms`."""
    return scores + norms > 4e-6 * norms + 1 / LARGEST_SQUARE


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
