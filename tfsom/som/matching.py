"""Best-matching units in a `Space`. Complete rows take the core's search, unless in Manhattan."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, search
from tfsom.core.search import NO_UNIT
from tfsom.som.space import Space, masked_scores
from tfsom.som.subspace import Projection

# With fewer terms than this, a Manhattan search is over before XLA has compiled.
COMPILED_TERMS = 2**22


def has_gaps(x: Any) -> bool:
    """Whether rows may hold NaN. In a graph they always may."""
    return tf.is_symbolic_tensor(x) or bool(np.size(x) and np.isnan(np.min(x)))


def match(x: Any, codebook: tf.Tensor, space: Space, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's `count` best units, (rows, count), and its squared distance to the best.

    A row with nothing to measure gets −1 and NaN.
    """
    gaps, x = has_gaps(x), graphs.as_tensor(x)
    units = nearest(x, codebook, space, count, gaps)
    return units, to_units(x, codebook, space, units, gaps)


def nearest(x: Any, codebook: tf.Tensor, space: Space, count: int, gaps: bool) -> tf.Tensor:
    """The exact winners, (rows, count)."""
    if _is_plain(space, gaps):
        return search.nearest(x, codebook, count)
    if space.metric == "euclidean" and not gaps:
        z, w = _embedded(x, codebook, space, gaps)
        return search.nearest(z, w, count)
    return _nearest(x, codebook, space, count, gaps)


def to_units(
    x: tf.Tensor, codebook: tf.Tensor, space: Space, units: tf.Tensor, gaps: bool
) -> tf.Tensor:
    """d² from each row to the unit in the first column of `units`; NaN where that is −1."""
    if _is_plain(space, gaps):
        return distances.to_units(x, codebook, units)
    return _to_units(x, codebook, space, units)


@graphs.traced
def distance_table(x: tf.Tensor, codebook: tf.Tensor, space: Space) -> tf.Tensor:
    """(rows, units) float64; NaN for a row with nothing to measure."""
    z = space.scaled(tf.cast(x, tf.float64))
    return tf.where(
        space.usable(z)[:, None], tf.sqrt(space.table(z, space.scaled(codebook))), np.nan
    )


def winners(
    z: tf.Tensor,
    w: tf.Tensor,
    space: Space,
    count: int,
    gaps: bool,
    quick: search.Search | None = None,
    projection: Projection | None = None,
) -> tf.Tensor:
    """Winners for embedded rows, among units w that lie in the `projection` if there is one.

    Given a `quick` search, a near-tie may go either way.
    """
    if gaps or space.metric == "manhattan":
        found = _by_brute_force(z, w, space, count, rough=quick is not None)
    else:
        found = (quick or search.nearest)(projection(z) if projection else z, w, count)
    if gaps or space.metric == "cosine":
        return tf.where(space.usable(z)[:, None], found, NO_UNIT)
    return found


def _is_plain(space: Space, gaps: bool) -> bool:
    return space.metric == "euclidean" and space.origin is None and not gaps


@graphs.lean
def _embedded(
    x: tf.Tensor, codebook: tf.Tensor, space: Space, gaps: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    z = x if _is_plain(space, False) else space.embed(tf.cast(x, tf.float64), gaps)
    return z, space.embed(codebook)


@graphs.lean
def _nearest(x: tf.Tensor, codebook: tf.Tensor, space: Space, count: int, gaps: bool) -> tf.Tensor:
    z, w = _embedded(x, codebook, space, gaps)
    if not gaps or space.metric == "manhattan":
        return winners(z, w, space, count, gaps)
    gappy = tf.cast(tf.reduce_any(tf.math.is_nan(z), axis=1), tf.int32)
    parts = tf.dynamic_partition(z, gappy, 2)
    found = [winners(part, w, space, count, bool(i)) for i, part in enumerate(parts)]
    return tf.dynamic_stitch(tf.dynamic_partition(tf.range(tf.size(gappy)), gappy, 2), found)


@graphs.traced
def _to_units(x: tf.Tensor, codebook: tf.Tensor, space: Space, units: tf.Tensor) -> tf.Tensor:
    w, units = space.scaled(codebook), units[:, 0]

    def measure(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        z = space.scaled(tf.cast(graphs.block(x, start, stop), tf.float64))
        return space.squared(z, tf.gather(w, tf.maximum(units[start:stop], 0)))

    size = graphs.block_rows(8 * tf.shape(x)[1])
    squared = graphs.map_blocks(measure, tf.size(units), size, tf.float64)
    return tf.where(units < 0, tf.constant(np.nan, tf.float64), squared)


def _by_brute_force(z: tf.Tensor, w: tf.Tensor, space: Space, count: int, rough: bool) -> tf.Tensor:
    rows, (units, features) = tf.shape(z)[0], tf.unstack(tf.shape(w))
    size = graphs.block_rows(units + features)

    def lowest(table: tf.Tensor) -> tf.Tensor:
        return search.ranked(table, count, tf.math.is_finite)

    def search_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = graphs.block(z, start, stop)
        if space.metric == "manhattan":
            return lowest(_manhattan_table(tf.cast(block, tf.float64), w, size))

        def precisely() -> tf.Tensor:
            return lowest(space.table(tf.cast(block, tf.float64), w))

        if not rough or space.metric == "cosine":
            return precisely()
        scores, norms = masked_scores(block, w, tf.float32)
        found = search.ranked(
            scores, count, lambda low: tf.math.is_finite(low) & search.resolved(low, norms)
        )
        return tf.cond(tf.reduce_all(found != NO_UNIT), lambda: found, precisely)

    return tf.reshape(graphs.map_blocks(search_block, rows, size, tf.int32), [-1, count])


def _manhattan_table(z: tf.Tensor, w: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    rows = tf.shape(z)[0]
    # XLA compiles for each shape, so every block is padded to the same size.
    return tf.cond(
        tf.cast(rows, tf.int64) * tf.size(w, tf.int64) < COMPILED_TERMS,
        lambda: _absolute_gaps(z, tf.transpose(w)),
        lambda: _compiled_gaps(tf.pad(z, [[0, size - rows], [0, 0]]), tf.transpose(w))[:rows],
    )


def _absolute_gaps(z: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    z, mask = distances.observed(z)
    return tf.reduce_sum(tf.abs(z[:, :, None] - columns) * mask[:, :, None], axis=1)


_compiled_gaps = tf.function(_absolute_gaps, jit_compile=True, autograph=False)
