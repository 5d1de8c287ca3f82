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


def traced(
    function: Callable[..., Any], *, differentiable: bool = True, executor: str = ""
) -> Callable[..., Any]:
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
                *map_tuples(lambda s: next(inputs) if isinstance(s, _Input) else s, signature)
            )

        bound.__name__ = function.__name__
        inputs = [s for s in tf.nest.flatten(signature) if isinstance(s, _Input)]
        specs = [tf.TensorSpec([None] * s.rank, s.dtype) for s in inputs]
        with tf.experimental.function_executor_type(executor):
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

        concrete = graph(map_tuples(describe, arguments), has_gpu(), tf32_in_use())
        if differentiable or has_gpu() or not tf.executing_eagerly():
            return concrete(*tensors)
        return _run_as_op(concrete, tensors, executor)

    return call


def lean(function: Callable[..., Any]) -> Callable[..., Any]:
    """`traced` at a fraction of the cost of a call, for a pure function that needs no gradient."""
    return traced(function, differentiable=False)


def serial(function: Callable[..., Any]) -> Callable[..., Any]:
    """`lean` on the calling thread, for a loop of ops so small that waking another costs more."""
    return traced(function, differentiable=False, executor="SINGLE_THREADED_EXECUTOR")


def _run_as_op(concrete: Any, tensors: list[tf.Tensor], executor: str) -> Any:
    """Skips `tf.function`'s check of each argument, which takes longer than a small graph."""
    results = tf.raw_ops.StatefulPartitionedCall(
        args=tensors + concrete.captured_inputs,
        Tout=[output.dtype for output in concrete.outputs],
        f=concrete,
        executor_type=executor,
    )
    return tf.nest.pack_sequence_as(concrete.structured_outputs, results)


def map_tuples(function: Callable[[Any], Any], values: Any) -> Any:
    """`tf.nest.map_structure` for tuples alone, at a tenth of the cost."""
    if not isinstance(values, tuple):
        return function(values)
    return getattr(values, "_make", tuple)([map_tuples(function, value) for value in values])


def leaves(values: Any) -> list[Any]:
    """`tf.nest.flatten` for tuples alone."""
    found: list[Any] = []
    map_tuples(found.append, values)
    return found


def as_tensor(value: Any) -> Any:
    """A NumPy value as a tensor; anything else as it is."""
    return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value


def read(weight: Any) -> tf.Tensor:
    """A Keras weight as it is now. The tensor shares its memory until the weight changes."""
    return tf.convert_to_tensor(weight.value)


@functools.cache
def has_gpu() -> bool:
    """Whether TensorFlow will place work on a GPU."""
    return bool(tf.config.get_visible_devices("GPU"))


def tf32_in_use() -> bool:
    """Whether float32 matrix products may round their inputs to a 10-bit mantissa."""
    return has_gpu() and tf.config.experimental.tensor_float_32_execution_enabled()


def repeat(
    function: Callable[[tf.Tensor, Any], Any], state: Any, count: tf.Tensor, in_flight: int = 1
) -> Any:
    """Run `state = function(step, state)` for the steps from 0 to `count`.

    With more `in_flight`, work that the next step does not wait for may overlap with it.
    """

    def step(index: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        new = function(index, state)
        return index + 1, tf.nest.map_structure(_shaped_like, new, state)

    return tf.while_loop(lambda i, _: i < count, step, (0, state), parallel_iterations=in_flight)[1]


def _shaped_like(new: Any, old: Any) -> Any:
    if isinstance(new, tf.Tensor):
        new.set_shape(old.shape)
    return new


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


def map_even_blocks(
    function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, row_size: tf.Tensor, width: int
) -> tf.Tensor:
    """As `map_rows` for an int32 result, with rows of zeros added so that all blocks are alike.

    So it compiles under XLA.
    """
    rows, features = tf.unstack(tf.shape(x), 2)
    count = rows // block_rows(row_size) + 1
    size = (rows + count - 1) // count
    padded = tf.pad(tf.reshape(x, [-1]), [[0, (count * size - rows) * features]])
    blocks = tf.reshape(padded, [count, size, features])
    empty = tf.TensorArray(tf.int32, count, infer_shape=False)
    parts = repeat(lambda i, own: own.write(i, function(blocks[i])), empty, count, BLOCKS_IN_FLIGHT)
    return tf.reshape(parts.stack(), [-1, width])[:rows]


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
