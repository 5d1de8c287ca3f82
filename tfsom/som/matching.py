"""Best-matching units (BMUs) in a `Space`, exactly."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, graphs
from tfsom.core.search import distances
from tfsom.core.search.distances import NO_UNIT, lowest, observed
from tfsom.core.search.nearest import nearest
from tfsom.som.space import Space


def best_units(x: Any, codebook: tf.Tensor, space: Space, count: int = 1) -> Any:
    """Each row's `count` best units, (rows, count); −1 for a row with nothing to measure."""
    if not space.metric.by_product:
        return _by_scores(x, codebook, space, count)
    z, w = (x, codebook) if _is_plain(space) else _embedded(x, codebook, space)
    # The core's search serves complete rows, and leaves the others without a unit.
    found = nearest(z, w, count)
    if tf.executing_eagerly():
        found = np.array(found)
        if len(rest := np.flatnonzero(found[:, 0] == NO_UNIT)):
            found[rest] = _by_scores(np.asarray(x)[rest], codebook, space, count)
        return found
    return tf.cond(
        tf.reduce_any(found == NO_UNIT),
        lambda: tf.where(found == NO_UNIT, _by_scores(x, codebook, space, count), found),
        lambda: found,
    )


def match(x: Any, codebook: tf.Tensor, space: Space, count: int = 1) -> tuple[Any, tf.Tensor]:
    """`best_units`, and each row's squared distance to the best, or NaN."""
    units = best_units(x, codebook, space, count)
    return units, to_units(x, codebook, space, units)


def to_units(x: Any, codebook: tf.Tensor, space: Space, units: Any) -> tf.Tensor:
    """d² from each row to the unit in the first column of `units`; NaN where that is −1."""
    if _is_plain(space) and tf.executing_eagerly() and not (np.size(x) and np.isnan(np.min(x))):
        return distances.to_units(x, codebook, units)
    return _to_units(x, codebook, space, units)


@graphs.traced
def distance_table(x: tf.Tensor, codebook: tf.Tensor, space: Space) -> tf.Tensor:
    """(rows, units) float64; NaN for a row with nothing to measure."""
    z = space.scaled(tf.cast(x, tf.float64))
    return tf.where(
        space.usable(z)[:, None], tf.sqrt(space.table(z, space.scaled(codebook))), np.nan
    )


def _is_plain(space: Space) -> bool:
    return space.metric.by_product and not space.metric.directional and space.origin is None


@graphs.lean
def _embedded(x: tf.Tensor, codebook: tf.Tensor, space: Space) -> tuple[tf.Tensor, tf.Tensor]:
    z = space.embed(tf.cast(x, tf.float64))
    if space.metric.directional:
        z = tf.where(space.usable(z)[:, None], z, np.nan)
    return z, space.embed(codebook)


@graphs.lean
def _by_scores(x: tf.Tensor, codebook: tf.Tensor, space: Space, count: int) -> tf.Tensor:
    w = space.embed(codebook)
    origin = tf.reduce_mean(w, axis=0) * (not space.metric.directional)

    def search(block: tf.Tensor) -> tf.Tensor:
        z = space.embed(tf.cast(block, tf.float64))
        rows = tf.concat(observed(z - origin), axis=1)
        found = lowest(space.metric.scores(rows, w - origin, space.share, complete=False), count)
        usable = space.usable(z) & ~tf.reduce_any(tf.math.is_inf(z), axis=1)
        return tf.where(usable[:, None], found, NO_UNIT)

    return blocks.map_even_blocks(search, x, tf.reduce_sum(tf.shape(w)), count)


@graphs.traced
def _to_units(x: tf.Tensor, codebook: tf.Tensor, space: Space, units: tf.Tensor) -> tf.Tensor:
    def measure(rows: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        return space.metric.squared(*observed(space.scaled(rows)), own, space.share)

    return distances.by_unit(measure, x, space.scaled(codebook), units)
