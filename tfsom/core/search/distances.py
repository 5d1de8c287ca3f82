"""Squared Euclidean distances: all pairs by a matrix product, chosen pairs by subtraction."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfsom.core import blocks, devices, graphs

NO_UNIT = -1
# Beyond this and its inverse, float32 scores overflow or lose their digits.
LARGEST_SQUARE = 1e30


def squared_norms(x: tf.Tensor) -> tf.Tensor:
    """|x_i|² for x of shape (rows, features)."""
    return tf.reduce_sum(tf.square(x), axis=1)


def centred(x: tf.Tensor, origin: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """x − origin as `dtype`. The subtraction comes first, so that an offset costs no digits."""
    # `bias_add` is the fastest way to broadcast over rows.
    return tf.cast(tf.nn.bias_add(x, -tf.cast(origin, x.dtype)), dtype)


def observed(z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """z with 0 for NaN, and a mask with 1 for each value that is there."""
    missing = tf.math.is_nan(z)
    return tf.where(missing, tf.zeros([], z.dtype), z), tf.cast(~missing, z.dtype)


def product(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """a · bᵀ at the full precision of the dtype, also where the GPU multiplies in TF32.

    There each factor is split into a head that TF32 holds exactly and a tail, and
    a·b ≈ head·head + head·tail + tail·head comes from one product three times as deep.
    """
    if a.dtype == tf.float32 and devices.current().tf32:
        a_head, b_head = _tf32_head(a), _tf32_head(b)
        a = tf.concat([a_head, a_head, a - a_head], axis=1)
        b = tf.concat([b_head, b - b_head, b_head], axis=1)
    return tf.matmul(a, b, transpose_b=True)


def _tf32_head(x: tf.Tensor) -> tf.Tensor:
    rounded = tf.bitwise.bitwise_and(tf.bitcast(x, tf.uint32) + 0x1000, 0xFFFFE000)
    return tf.bitcast(rounded, tf.float32)


class Scorer:
    """Maps rows x to |w_j|² − 2 x_i·w_j, (rows, prototypes): the squared distance less |x_i|².

    Rounding grows with |x|², so subtract a nearby point from rows and prototypes first.
    """

    def __init__(self, prototypes: tf.Tensor) -> None:
        self.norms = squared_norms(prototypes)
        # The norms ride along as one more feature, which saves a pass over the scores.
        self._factors = tf.concat([-2 * prototypes, tf.expand_dims(self.norms, 1)], axis=1)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        ones = tf.ones([tf.shape(x)[0], 1], x.dtype)
        return product(tf.concat([x, ones], axis=1), self._factors)


def all_pairs(x: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
    """|x_i − w_j|² in the dtype of the prototypes, of shape (rows, prototypes). Differentiable."""
    origin = tf.stop_gradient(tf.reduce_mean(prototypes, axis=0))
    x = tf.cast(x, prototypes.dtype) - origin
    return tf.nn.relu(Scorer(prototypes - origin)(x) + squared_norms(x)[:, None])


def in_each_row(matrix: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """matrix[i, columns[i]], for one column a row or several; faster than `batch_dims`."""
    rows, width = tf.unstack(tf.shape(matrix))
    starts = tf.reshape(tf.range(rows) * width, [-1] + [1] * (columns.ndim - 1))
    return tf.gather(tf.reshape(matrix, [-1]), starts + columns)


def row_minima(matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The column and the value of each row's minimum, in one pass over the matrix."""
    columns = tf.argmin(matrix, axis=1, output_type=tf.int32)
    return columns, in_each_row(matrix, columns)


def without(matrix: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """The matrix with infinity at each [i, columns[i]]."""
    places = tf.stack([tf.range(tf.size(columns)), columns], axis=1)
    # Made from the entries, so that their other readers come first and no copy is needed.
    infinite = tf.abs(in_each_row(matrix, columns)) + float("inf")
    return tf.tensor_scatter_nd_update(matrix, places, infinite)


def lowest(scores: tf.Tensor, count: int = 1) -> tf.Tensor:
    """Each row's 1 or 2 lowest columns, (rows, count) int32. Rounding decides a near-tie."""
    first = tf.argmin(scores, axis=1, output_type=tf.int32)
    if count == 1:
        return tf.expand_dims(first, 1)
    places = tf.stack([tf.range(tf.size(first)), first], axis=1)
    infinite = tf.fill(tf.shape(first), tf.constant(np.inf, scores.dtype))
    others = tf.tensor_scatter_nd_update(scores, places, infinite)
    return tf.stack([first, tf.argmin(others, axis=1, output_type=tf.int32)], axis=1)


def reach(rows: tf.Tensor, norms: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    """How far from the origin each row's winners can lie, given some prototypes' squared norms.

    If `count` prototypes lie within c, then |w| ≤ |x| + |x − w| ≤ 2|x| + c. That is widened
    for rounding and for squares that underflow.
    """
    closest = tf.sqrt(-tf.reduce_min(tf.math.top_k(-norms, count).values))
    floor = np.finfo(rows.dtype.as_numpy_dtype).tiny ** 0.5 * 1e4
    return 2.002 * tf.sqrt(squared_norms(rows)) + (1.001 * closest + floor)


def tolerance(reach: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    """The rounding error in the difference of two scores of prototypes within `reach`."""
    depth = tf.cast(features, reach.dtype)
    # Tensor cores truncate their sums, and such errors do not cancel.
    truncates = reach.dtype == tf.float32 and devices.current().tf32
    roundings = 32 + depth if truncates else 8 + 2 * tf.sqrt(depth)
    return np.finfo(reach.dtype.as_numpy_dtype).eps * roundings * tf.square(reach)


@graphs.traced
def to_units(x: tf.Tensor, prototypes: tf.Tensor, units: tf.Tensor) -> tf.Tensor:
    """|x_i − prototypes[units_i]|² in float64, of shape (rows,); NaN where the unit is -1.

    `units` has shape (rows, 1 or more), as from `search.nearest`; its first column counts.
    """
    return by_unit(lambda rows, own: squared_norms(rows - own), x, prototypes, units)


def by_unit(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    x: tf.Tensor,
    prototypes: tf.Tensor,
    units: tf.Tensor,
) -> tf.Tensor:
    """As `to_units`, for any `function` of float64 rows and their prototypes."""
    units = units[:, 0]

    def measure(rows: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        return function(tf.cast(rows, tf.float64), tf.gather(prototypes, tf.maximum(own, 0)))

    if devices.current().known:
        squared = blocks.map_blocks(
            lambda start, stop: measure(blocks.block(x, start, stop), units[start:stop]),
            tf.size(units),
            blocks.block_rows(8 * tf.shape(x)[1]),
            tf.float64,
        )
    else:
        squared = measure(x, units)
    return tf.where(units < 0, tf.constant(np.nan, tf.float64), squared)
