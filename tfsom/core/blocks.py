"""Work inside a graph block by block, so that memory does not grow with the rows."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfsom.core import devices, graphs

# Enough blocks to hide the gaps between small ops, few enough to bound memory.
BLOCKS_IN_FLIGHT = 4
# On a GPU all even blocks have one size, so that XLA compiles once. A small job is padded to it.
MOST_COMPILED_ROWS = 2**14


def block_rows(row_size: tf.Tensor) -> tf.Tensor:
    """How many rows of `row_size` values make a block: cache-sized on a CPU, large on a GPU."""
    # A multiple of 16 keeps slices aligned, so that they are views and not copies.
    return (_block_values() // row_size // 16 + 1) * 16


def _block_values() -> int:
    return 2**25 if devices.current().gpu else 2**20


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
    """`function(x)` block by block, for one that maps rows to rows of `width`, or of x's width.

    A user's graph takes its batch whole, as any Keras layer does, and so compiles under XLA.
    """
    if not devices.current().known:
        return function(x)

    def flat(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        return tf.reshape(function(block(x, start, stop)), [-1])

    joined = map_blocks(flat, tf.shape(x)[0], block_rows(row_size), dtype)
    return tf.reshape(joined, [-1, tf.shape(x)[1] if width is None else width])


def map_even_blocks(
    function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, row_size: tf.Tensor, width: int
) -> tf.Tensor:
    """As `map_rows` for an int32 result, with rows of zeros added so that all blocks are alike.

    So it compiles under XLA, and on a GPU each block is an XLA program.
    """
    (blocks,), function = _even_blocks([x], row_size), _compiled_on_gpu(function)
    count = tf.shape(blocks)[0]

    def append(index: tf.Tensor, parts: tf.TensorArray) -> tf.TensorArray:
        return parts.write(index, function(blocks[index]))

    empty = tf.TensorArray(tf.int32, count, infer_shape=False)
    parts = graphs.repeat(append, empty, count, BLOCKS_IN_FLIGHT)
    return tf.reshape(parts.stack(), [-1, width])[: tf.shape(x)[0]]


def sum_even_blocks(
    function: Callable[..., tf.Tensor], parts: list[tf.Tensor], row_size: tf.Tensor
) -> tf.Tensor:
    """Σ function(*blocks of the `parts`), with blocks as in `map_even_blocks`."""
    blocks, function = _even_blocks(parts, row_size), _compiled_on_gpu(function)

    def add(index: tf.Tensor, total: tf.Tensor) -> tf.Tensor:
        return total + function(*(own[index + 1] for own in blocks))

    first = function(*(own[0] for own in blocks))
    return graphs.repeat(add, first, tf.shape(blocks[0])[0] - 1, BLOCKS_IN_FLIGHT)


def _even_blocks(parts: list[tf.Tensor], row_size: tf.Tensor) -> list[tf.Tensor]:
    """Each of the `parts`, (rows, ...), as (blocks, size, ...)."""
    rows, gpu = tf.shape(parts[0])[0], devices.current().gpu
    most = tf.clip_by_value(_block_values() // row_size, 1, MOST_COMPILED_ROWS if gpu else 2**20)
    count = tf.maximum((rows + most - 1) // most, 1)
    size = most if gpu else tf.maximum((rows + count - 1) // count, 1)

    def cut(part: tf.Tensor) -> tf.Tensor:
        rest = tf.unstack(tf.shape(part), part.ndim)[1:]
        padding = (count * size - rows) * (rest[0] if rest else 1)
        return tf.reshape(tf.pad(tf.reshape(part, [-1]), [[0, padding]]), [count, size, *rest])

    return list(map(cut, parts))


def _compiled_on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    gpu = devices.current().gpu
    return tf.function(function, jit_compile=True, autograph=False) if gpu else function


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
