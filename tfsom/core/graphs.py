"""TensorFlow graphs that are traced once, serve every shape and work block by block."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import checks

# Enough blocks to hide the gaps between small ops, few enough to bound memory.
BLOCKS_IN_FLIGHT = 4


@dataclasses.dataclass(eq=False)
class _Input:
    dtype: tf.DType
    rank: int


# One object for each kind, so that signatures compare by identity.
_input = functools.cache(_Input)


def traced(function: Callable[..., Any], *, differentiable: bool = True) -> Callable[..., Any]:
    """Run `function` as a graph, traced once for each dtype and rank of its tensors.

    Arguments are positional. Tensors and NumPy values, also inside named tuples, are inputs of
    the graph; anything else is a hashable constant in it. A new model or a ragged last batch
    does not trace again.
    """

    @functools.cache
    def graph(signature: tuple[Any, ...], gpu: bool, tf32: bool) -> Any:
        def bound(*tensors: tf.Tensor) -> Any:
            inputs = iter(tensors)
            return function(
                *_map(lambda s: next(inputs) if isinstance(s, _Input) else s, signature)
            )

        bound.__name__ = function.__name__
        inputs = [s for s in tf.nest.flatten(signature) if isinstance(s, _Input)]
        specs = [tf.TensorSpec([None] * s.rank, s.dtype) for s in inputs]
        return tf.function(bound, autograph=False).get_concrete_function(*specs)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        checks.same_process()
        tensors = []

        def describe(value: Any) -> Any:
            if not isinstance(value := as_tensor(value), tf.Tensor):
                return value
            tensors.append(value)
            return _input(value.dtype, value.ndim)

        concrete = graph(_map(describe, arguments), has_gpu(), tf32_in_use())
        if differentiable or has_gpu() or not tf.executing_eagerly():
            return concrete(*tensors)
        return _run_as_op(concrete, tensors)

    return call


def lean(function: Callable[..., Any]) -> Callable[..., Any]:
    """`traced` at a fraction of the cost of a call, for a pure function that needs no gradient."""
    return traced(function, differentiable=False)


def _run_as_op(concrete: Any, tensors: list[tf.Tensor]) -> Any:
    """Skips `tf.function`'s check of each argument, which takes longer than a small graph."""
    results = tf.raw_ops.StatefulPartitionedCall(
        args=tensors + concrete.captured_inputs,
        Tout=[output.dtype for output in concrete.outputs],
        f=concrete,
    )
    return tf.nest.pack_sequence_as(concrete.structured_outputs, results)


def _map(function: Callable[[Any], Any], values: Any) -> Any:
    """`tf.nest.map_structure` for tuples alone, at a tenth of the cost."""
    if not isinstance(values, tuple):
        return function(values)
    return getattr(values, "_make", tuple)([_map(function, value) for value in values])


def as_tensor(value: Any) -> Any:
    """A NumPy value as a tensor; anything else as it is."""
    return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value


def read(weight: Any) -> tf.Tensor:
    """A Keras weight as it is now. The tensor shares its memory until the weight changes."""
    return tf.convert_to_tensor(weight.value)


def write(weight: Any, value: Any) -> None:
    """`weight.assign(value)` for a value of the weight's dtype, at a tenth of the cost."""
    weight.value.assign(as_tensor(value))


@functools.cache
def has_gpu() -> bool:
    """Whether TensorFlow will place work on a GPU."""
    return bool(tf.config.get_visible_devices("GPU"))


def tf32_in_use() -> bool:
    """Whether float32 matrix products may round their inputs to a 10-bit mantissa."""
    return has_gpu() and tf.config.experimental.tensor_float_32_execution_enabled()


def block_rows(row_size: tf.Tensor) -> tf.Tensor:
    """How many rows of `row_size` values make a block: cache-sized on a CPU, large on a GPU."""
    # A multiple of 16 keeps slices aligned, so that they are views and not copies.
    return ((2**25 if has_gpu() else 2**20) // row_size // 16 + 1) * 16


def block(x: tf.Tensor, start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
    """x[start:stop] of a matrix, as a view. A plain slice copies narrow rows one by one."""
    width = tf.shape(x, tf.int64)[1]
    first, last = (tf.cast(row, tf.int64) * width for row in (start, stop))
    return tf.reshape(tf.reshape(x, [-1])[first:last], [-1, width])


def map_blocks(
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    rows: tf.Tensor,
    size: tf.Tensor | int,
    dtype: tf.DType,
) -> tf.Tensor:
    """Join the vectors `function(start, stop)` over blocks of `size` that cover `rows` rows."""
    count = (rows + size - 1) // size
    empty = tf.TensorArray(dtype, size=count, infer_shape=False, element_shape=[None])

    def append(parts: tf.TensorArray, start: tf.Tensor, stop: tf.Tensor) -> tf.TensorArray:
        return parts.write(start // size, function(start, stop))

    return fold_blocks(append, empty, rows, size).concat()


def map_rows(
    function: Callable[[tf.Tensor], tf.Tensor],
    x: tf.Tensor,
    row_size: tf.Tensor,
    dtype: tf.DType,
    width: tf.Tensor | None = None,
) -> tf.Tensor:
    """`function(x)` block by block, for one that maps rows to rows of `width`, or of x's width."""

    def flat(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        return tf.reshape(function(block(x, start, stop)), [-1])

    joined = map_blocks(flat, tf.shape(x)[0], block_rows(row_size), dtype)
    return tf.reshape(joined, [-1, tf.shape(x)[1] if width is None else width])


def fold_blocks(
    function: Callable[[Any, tf.Tensor, tf.Tensor], Any],
    state: Any,
    rows: tf.Tensor,
    size: tf.Tensor | int,
) -> Any:
    """Run `state = function(state, start, stop)` over blocks of `size` that cover `rows` rows."""

    def step(start: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        stop = tf.minimum(start + size, rows)
        return stop, function(state, start, stop)

    return tf.while_loop(
        lambda start, _: start < rows, step, (0, state), parallel_iterations=BLOCKS_IN_FLIGHT
    )[1]
