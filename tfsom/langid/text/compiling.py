"""XLA for long vectors of letters: it fuses their many small ops, and looks up rows in parallel."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

# From so many values on, the compilation repays its time.
LEAST_VALUES = 2**14


def along(
    function: Callable[..., list[tf.Tensor]], compiles: bool, vector: tf.Tensor, *others: Any
) -> list[tf.Tensor]:
    """`function(vector, *others)`, which gives vectors as long, and ignores zeros at the end."""
    if not compiles:
        return function(vector, *others)
    size = tf.size(vector)

    def run_compiled() -> list[tf.Tensor]:
        return [own[:size] for own in compiled(function)(pad(vector), *others)]

    return tf.cond(size < LEAST_VALUES, lambda: function(vector, *others), run_compiled)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False)


def pad(vector: tf.Tensor, value: int = 0) -> tf.Tensor:
    """To the next size of 2ᵏ or 1.5 · 2ᵏ, since XLA compiles for each shape."""
    size = tf.size(vector)
    step = tf.cast(2 ** tf.floor(tf.math.log(tf.cast(size, tf.float32)) / 0.6931 - 1), tf.int32)
    return tf.pad(vector, [[0, step - size % step]], constant_values=value)
