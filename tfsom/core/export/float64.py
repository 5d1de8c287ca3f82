"""The few float64 steps around a float32 graph, for values that lie far from 0.

LiteRT can hold, cast and reshape float64, but not compute with it. There the steps work on 64-bit
integers: adding k to the exponent of a number's bits multiplies it by 2ᵏ without rounding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import devices

MANTISSA_BITS = 52
# Up to so many standard deviations from 0, float32 rounds a value by 1 / 16,000 of one at most.
MOST_OFFSET = 1024


def is_needed(mean: np.ndarray, deviation: np.ndarray) -> bool:
    """Whether float32 would blur any of the columns that have these moments."""
    return bool(((np.abs(mean) > MOST_OFFSET * deviation) & (deviation > 0)).any())


def minus(x: tf.Tensor, origin: np.ndarray) -> tf.Tensor:
    """x − origin as float32, for x of float32 or float64. It is rounded only at the end."""
    if x.dtype == tf.float64 and not _lacks_arithmetic():
        return tf.cast(x - origin, tf.float32)
    head = np.float32(origin)
    rough = tf.cast(x, tf.float32) - head - np.float32(origin - head)
    if x.dtype == tf.float32:
        return rough
    power, fixed_origin = _fixed_point(origin)
    fixed = tf.cast(tf.bitcast(_bits(x) + (power << MANTISSA_BITS), tf.float64), tf.int64)
    exact = tf.cast(fixed - fixed_origin, tf.float32) * np.float32(0.5**power)
    return tf.where(_is_near(rough, origin), exact, rough)


def plus(x: tf.Tensor, origin: np.ndarray) -> tf.Tensor:
    """x + origin as float64, for x of float32."""
    if not _lacks_arithmetic():
        return tf.cast(x, tf.float64) + origin
    power, fixed_origin = _fixed_point(origin)
    fixed = tf.cast(x * np.float32(2.0**power), tf.int64) + fixed_origin
    exact = _bits(tf.cast(fixed, tf.float64)) - (power << MANTISSA_BITS)
    rough = _bits(tf.cast(x + np.float32(origin), tf.float64))
    return tf.bitcast(tf.where(_is_near(x, origin), exact, rough), tf.float64)


def concat(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """`tf.concat` of columns."""
    if parts[0].dtype != tf.float64 or not _lacks_arithmetic():
        return tf.concat(parts, axis=1)
    return tf.bitcast(tf.concat([_bits(part) for part in parts], axis=1), tf.float64)


def gather(values: np.ndarray, positions: Any) -> tf.Tensor:
    """`tf.gather` from a vector."""
    if values.dtype != np.float64 or not _lacks_arithmetic():
        return tf.gather(values, positions)
    return tf.bitcast(tf.gather(values.view(np.int64), positions), tf.float64)


def _lacks_arithmetic() -> bool:
    return devices.current().runtime == devices.LITERT


def _bits(x: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(x, tf.int64)


def _fixed_point(origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The k for which 2ᵏ makes integers of all values near the origin, and origin · 2ᵏ."""
    power = np.minimum(MANTISSA_BITS + 2 - np.frexp(origin)[1], 120).astype(np.int64)
    return power, np.ldexp(origin, power).astype(np.int64)


def _is_near(difference: tf.Tensor, origin: np.ndarray) -> tf.Tensor:
    """Elsewhere no digits cancel, so float32 will do. False for NaN."""
    return tf.abs(difference) < np.float32(np.abs(origin) / 2)
