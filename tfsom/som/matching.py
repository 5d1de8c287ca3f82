"""Best-matching units (BMUs) in a `Space`, exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfsom.core import blocks, devices, graphs
from tfsom.core.data.rows import Batch
from tfsom.core.search import distances, host
from tfsom.core.search.distances import NO_UNIT, lowest
from tfsom.core.search.nearest import nearest
from tfsom.som import sparse
from tfsom.som.space import FAR, Space, weighted


def best_units(x: Any, codebook: tf.Tensor, space: Space, count: int = 1, v: Any = None) -> Any:
    """Each row's `count` best units, (rows, count); −1 for a row with nothing to measure.

    `v` are the value weights, if there are any.
    """
    if scipy.sparse.issparse(x):
        return match(x, codebook, space, count)[0]
    eager = tf.executing_eagerly()
    if not space.metric.by_product or (v is not None and not eager):
        return _by_scores(x, codebook, space, count, v)
    z, w = (x, codebook) if _is_plain(space) else _embedded(x, codebook, space)
    if not eager:
        # The core's search serves complete rows, and leaves the others without a unit.
        found = nearest(z, w, count)
        return tf.cond(
            tf.reduce_any(found == NO_UNIT),
            lambda: tf.where(found == NO_UNIT, _by_scores(x, codebook, space, count), found),
            lambda: found,
        )
    found = (
        np.array(nearest(z, w, count)) if v is None else np.full((len(x), count), NO_UNIT, np.int32)
    )

    def settle(search: Callable[[Any, Any], Any], rows: Any) -> None:
        if len(rest := np.flatnonzero(found.ravel() == NO_UNIT) // count):
            own = slice(None) if len(rest) == found.size else rest
            found[own] = search(np.asarray(rows)[own], None if v is None else np.asarray(v)[own])

    if not (space.metric.directional or devices.current().gpu):
        settle(lambda z, v: host.nearest_weighted(z, v, np.asarray(w), space.share > 0, count), z)
    settle(lambda x, v: _by_scores(x, codebook, space, count, v), x)
    return found


def match(
    x: Any, codebook: tf.Tensor, space: Space, count: int = 1, v: Any = None
) -> tuple[Any, Any]:
    """`best_units`, and each row's squared distance to the best, or NaN."""
    if scipy.sparse.issparse(x):
        units, squared = sparse.Table.of(codebook, space).match(x)
        return units[:, :count], squared
    units = best_units(x, codebook, space, count, v)
    return units, to_units(x, codebook, space, units, v)


def to_units(x: Any, codebook: tf.Tensor, space: Space, units: Any, v: Any = None) -> tf.Tensor:
    """d² from each row to the unit in the first column of `units`; NaN where that is −1."""
    plain = v is None and _is_plain(space) and tf.executing_eagerly()
    if plain and not (np.size(x) and np.isnan(np.min(x))):
        return distances.to_units(x, codebook, units)
    return _to_units(x, codebook, space, units, v)


def to_several(x: Any, codebook: tf.Tensor, space: Space, units: np.ndarray, v: Any) -> np.ndarray:
    """d² from each row to each of its own `units`, (rows, count)."""
    if scipy.sparse.issparse(x):
        table, size = sparse.Table.of(codebook, space), sparse.BLOCK_SCORES // len(codebook) + 1
        blocks = (slice(start, start + size) for start in range(0, len(units), size))
        return np.concatenate([np.take_along_axis(table(x[own]), units[own], 1) for own in blocks])
    size = 2**19 // (units.shape[1] * x.shape[1]) + 1
    w, parts = space.scaled(codebook), Batch(x, units, None, v).split(size)
    return np.concatenate([_to_several(own.x, w, space, own.y, own.value_weight) for own in parts])


@graphs.lean
def _to_several(x: tf.Tensor, w: tf.Tensor, space: Space, units: tf.Tensor, v: Any) -> tf.Tensor:
    return tf.transpose(space.squared(tf.cast(x, tf.float64), tf.gather(w, tf.transpose(units)), v))


@graphs.traced
def distance_table(x: tf.Tensor, codebook: tf.Tensor, space: Space, v: Any = None) -> tf.Tensor:
    """(rows, units) float64; NaN for a row with nothing to measure."""
    squared = space.table(tf.cast(x, tf.float64), codebook, v)
    return tf.where(squared == FAR, np.float64(np.nan), tf.sqrt(squared))


def _is_plain(space: Space) -> bool:
    return space.metric.by_product and not space.metric.directional and space.origin is None


@graphs.lean
def _embedded(x: tf.Tensor, codebook: tf.Tensor, space: Space) -> tuple[tf.Tensor, tf.Tensor]:
    z = space.embed(tf.cast(x, tf.float64))
    if space.metric.directional:
        z = tf.where(space.usable(z)[:, None], z, np.nan)
    return z, space.embed(codebook)


@graphs.lean
def _by_scores(
    x: tf.Tensor, codebook: tf.Tensor, space: Space, count: int, v: Any = None
) -> tf.Tensor:
    w = space.embed(codebook)
    origin = tf.reduce_mean(w, axis=0) * (not space.metric.directional)

    def search(block: tf.Tensor) -> tf.Tensor:
        block, own = _apart(block, v)
        z = space.embed(tf.cast(block, tf.float64))
        filled, own = weighted(z - origin, own)
        rows = tf.concat([own * filled, own], axis=1)
        found = lowest(space.metric.scores(rows, w - origin, space.share, complete=False), count)
        usable = space.usable(z) & ~tf.reduce_any(tf.math.is_inf(z), axis=1)
        return tf.where(usable[:, None], found, NO_UNIT)

    return blocks.map_even_blocks(search, _beside(x, v), tf.reduce_sum(tf.shape(w)), count)


@graphs.traced
def _to_units(
    x: tf.Tensor, codebook: tf.Tensor, space: Space, units: tf.Tensor, v: Any = None
) -> tf.Tensor:
    def measure(block: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        block, own = _apart(block, v)
        return space.squared(block, w, own)

    return distances.by_unit(measure, _beside(x, v), space.scaled(codebook), units)


def _beside(x: tf.Tensor, v: Any) -> tf.Tensor:
    """[x | v], to be cut into blocks as one."""
    if v is None:
        return x
    dtype = x.dtype if x.dtype == v.dtype else tf.float64
    return tf.concat([tf.cast(x, dtype), tf.cast(v, dtype)], axis=1)


def _apart(block: tf.Tensor, v: Any) -> tuple[tf.Tensor, Any]:
    return (block, None) if v is None else tuple(tf.split(block, 2, axis=1))
