"""The search for rows of a few features, as one loop that XLA compiles.

There a matrix product would spend its time writing scores, and `argmin` reading them. This loop
subtracts, and keeps each row's two lowest squared distances in one integer. Their last bits hold
the prototype's number, so that a minimum finds both the distance and the winner.
"""

import numpy as np
import tensorflow as tf

from tfsom.core import blocks
from tfsom.core.search import distances

MOST_FEATURES, MOST_UNITS = 8, 2**11
# XLA compiles for each shape, so rows are padded to such blocks, and prototypes to the most.
BLOCK_ROWS = 4096
UNITS_A_STEP = 16


def suits(units: int, features: int) -> bool:
    """Whether this search is the fastest, for rows enough to win back its compilation."""
    return features <= MOST_FEATURES and units <= MOST_UNITS


def winners(x: tf.Tensor, prototypes: tf.Tensor, features: int) -> tf.Tensor:
    """Each row's nearest prototype, (rows,); -1 where rounding could matter."""
    units = tf.shape(prototypes)[0]
    origin = tf.cast(tf.reduce_mean(prototypes, axis=0), x.dtype)
    local = distances.centred(prototypes, origin, tf.float32)
    local = tf.pad(local, [[0, MOST_UNITS - units], [0, 0]], constant_values=np.inf)
    values, size = tf.reshape(x, [-1]), BLOCK_ROWS * features
    values = tf.pad(values, [[0, -tf.size(values) % size]])

    def search_block(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        block = tf.reshape(values[start:stop], [BLOCK_ROWS, features])
        return _search(block, origin, local, units)

    return blocks.map_blocks(search_block, tf.size(values), size, tf.int32)[: tf.shape(x)[0]]


@tf.function(jit_compile=True, autograph=False)
def _search(x: tf.Tensor, origin: tf.Tensor, prototypes: tf.Tensor, units: tf.Tensor) -> tf.Tensor:
    bits = tf.bitwise
    columns = tf.unstack(tf.cast(x - origin, tf.float32), x.shape[1], axis=1)

    def step(start: tf.Tensor, both: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        first, second = _halves(both)
        chosen = tf.gather(prototypes, start + np.arange(UNITS_A_STEP, dtype=np.int32))
        for place, prototype in enumerate(tf.unstack(chosen)):
            pairs = zip(columns, tf.unstack(prototype, len(columns)), strict=True)
            squared = tf.add_n([tf.math.squared_difference(*pair) for pair in pairs])
            # Floats that are not negative are in the same order as their bits.
            key = bits.bitwise_and(tf.bitcast(squared, tf.int32), -MOST_UNITS) + (start + place)
            first, second = tf.minimum(first, key), tf.minimum(second, tf.maximum(first, key))
        # XLA would do all the work once for each array that it returns.
        return start + UNITS_A_STEP, tf.cast(first, tf.int64) * 2**32 + tf.cast(second, tf.int64)

    none = tf.fill([BLOCK_ROWS], np.int64(0x7F7FFFFF_7F7FFFFF))
    keys = _halves(tf.while_loop(lambda start, _: start < units, step, (0, none))[1])
    near, far = (tf.sqrt(tf.bitcast(key, tf.float32)) for key in keys)
    length = tf.sqrt(tf.add_n([tf.square(column) for column in columns]))
    # The number's bits blur a distance, and centring has rounded the row and the prototypes.
    doubt = np.finfo(np.float32).eps * ((MOST_UNITS + 16) * far + 4 * length) + 1e-15
    sure = (near + doubt < far) & (near < 1e15)
    return tf.where(sure, bits.bitwise_and(keys[0], MOST_UNITS - 1), -1)


def _halves(both: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.cast(tf.bitwise.right_shift(both, 32), tf.int32), tf.cast(both, tf.int32)
