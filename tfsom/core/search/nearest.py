"""The nearest-prototype search, in the way that is fastest for the job and the device.

Each way finds winners by a float32 product, and settles in float64 those that lead by less than
its rounding error.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import devices, graphs
from tfsom.core.search import few_features, host, pruning, shortlist
from tfsom.core.search.distances import NO_UNIT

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
    if not tf.executing_eagerly():
        return in_graph(x, prototypes, count)
    rows, (units, features) = len(x), prototypes.shape
    if devices.current().gpu:
        if rows * units * (1 + features // 32) >= LARGE_JOB:
            return _on_gpu(x, prototypes, count)
    elif rows * units >= LARGE_JOB:
        if count == 1 and few_features.suits(units, features):
            return _with_few_features(x, prototypes, features)
        if rows >= PRUNED_ROWS and units > 100:
            return in_graph(x, prototypes, count)
    return host.nearest(np.asarray(x), np.asarray(prototypes), count)


def in_graph(x: Any, prototypes: Any, count: int = 1) -> tf.Tensor:
    """`nearest` in TensorFlow ops."""
    if devices.current() != devices.CPU:
        return shortlist.in_float64(x, prototypes, count)
    # As a tensor, `count` lets one graph serve both values, which halves the tracing.
    return _pruned(x, prototypes, np.int32(count))


def prunes(rows: int, units: int) -> bool:
    """Whether `in_graph` is faster than `lowest` of all scores."""
    return rows >= PRUNED_ROWS and units >= PRUNED_UNITS and devices.current() == devices.CPU


def _on_gpu(x: Any, prototypes: Any, count: int) -> np.ndarray:
    found = np.array(shortlist.in_float32(x, prototypes, count))
    unsure = np.flatnonzero(found[:, 0] == NO_UNIT)
    found[unsure] = host.nearest(np.asarray(x)[unsure], np.asarray(prototypes), count)
    return found


@graphs.lean
def _with_few_features(x: tf.Tensor, prototypes: tf.Tensor, features: int) -> tf.Tensor:
    found = few_features.winners(x, prototypes, features)
    return _settled(tf.reshape(found, [-1, 1]), found == NO_UNIT, x, prototypes)


@graphs.lean
def _pruned(x: tf.Tensor, prototypes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    found = pruning.winners(x, prototypes, count)
    return _settled(found, tf.reduce_any(found == NO_UNIT, axis=1), x, prototypes)


def _settled(found: tf.Tensor, unsure: tf.Tensor, x: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
    """`found`, (rows, count), with the exact winners in its `unsure` rows."""
    rows, count = tf.where(unsure), tf.shape(found)[1]

    def settle() -> tf.Tensor:
        # A repeated row draws many units onto itself, and settling their ties is slow.
        distinct, copies = tf.raw_ops.UniqueV2(x=tf.gather_nd(x, rows), axis=[0])
        exact = shortlist.in_float64(tf.ensure_shape(distinct, [None, None]), prototypes, 2)
        return tf.tensor_scatter_nd_update(found, rows, tf.gather(exact[:, :count], copies))

    return tf.cond(tf.size(rows) > 0, settle, lambda: found)
