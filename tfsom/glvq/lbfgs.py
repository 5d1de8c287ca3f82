"""L-BFGS in TensorFlow ops, as a function from its state to its state some steps later.

Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 3.1. The line search only backs
off, because the cost has a kink wherever a winner changes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

MEMORY = 12
HALVINGS = 12


class Search(NamedTuple):
    """All is float64. The memory has its oldest row first, and rows of 0 where it is not full."""

    point: Any  # (size,)
    values: Any  # what the function gave there; the first is its value, or infinity at the start
    gradient: Any  # (size,)
    step: Any  # (size,): the next one to try
    steps: Any  # (MEMORY, size)
    changes: Any  # (MEMORY, size): of the gradient, over each of `steps`


def start(point: np.ndarray, values: int) -> Search:
    memory = np.zeros((MEMORY, len(point)))
    return Search(point, np.full(values, np.inf), np.ones_like(point), 0 * point, memory, memory)


def descend(
    function: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]], search: Search, count: int
) -> Search:
    """Take `count` steps, or fewer if none lowers the value. `function`: values, gradient."""

    def goes_on(search: Search, done: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return (done < count) & (_dot(search.gradient, search.gradient) > 1e-30)

    def try_step(old: Search, done: tf.Tensor, halvings: tf.Tensor) -> tuple[Any, ...]:
        point = old.point + old.step
        values, gradient = function(point)
        begun, change = tf.math.is_finite(old.values[0]), gradient - old.gradient
        taken = ~begun | (values[0] < old.values[0] + 1e-4 * _dot(old.gradient, old.step))
        lengths = tf.sqrt(_dot(old.step, old.step) * _dot(change, change))
        curved = taken & (_dot(old.step, change) > 1e-6 * lengths)
        # Where the line search fails, it starts again without the memory; if it had none, it ends.
        failed = ~taken & (halvings + 1 == HALVINGS)
        ended = failed & tf.reduce_all(old.steps[-1] == 0)
        order = tf.where(failed, MEMORY + 1, tf.range(MEMORY) + tf.cast(curved, tf.int32))
        steps, changes = (
            tf.gather(tf.concat([memory, [latest, tf.zeros_like(latest)]], axis=0), order)
            for memory, latest in ((old.steps, old.step), (old.changes, change))
        )
        pairs = (point, old.point), (values, old.values), (gradient, old.gradient)
        point, values, gradient = (tf.where(taken, *pair) for pair in pairs)
        step = tf.where(taken | failed, _direction(gradient, steps, changes), old.step / 2)
        new = Search(point, values, tf.where(ended, 0 * gradient, gradient), step, steps, changes)
        new = Search(*(tf.ensure_shape(a, b.shape) for a, b in zip(new, old, strict=True)))
        return (
            new,
            done + tf.cast(taken & begun, tf.int32),
            tf.where(taken | failed, 0, halvings + 1),
        )

    return tf.while_loop(goes_on, try_step, (search, 0, 0), parallel_iterations=1)[0]


def _direction(gradient: tf.Tensor, steps: tf.Tensor, changes: tf.Tensor) -> tf.Tensor:
    """The two loops of the recursion are two triangular systems (Byrd, Nocedal and Schnabel)."""
    products = tf.matmul(steps, changes, transpose_b=True)
    curvatures = tf.linalg.diag_part(products)
    products = tf.linalg.set_diag(products, tf.where(curvatures > 0, curvatures, 1))
    column = tf.expand_dims(gradient, 1)
    factors = tf.raw_ops.MatrixTriangularSolve(matrix=products, rhs=steps @ column, lower=False)
    first_scale = 0.5 * tf.math.rsqrt(_dot(gradient, gradient) + 1e-300)
    scale = tf.where(
        curvatures[-1] > 0, curvatures[-1] / _dot(changes[-1], changes[-1]), first_scale
    )
    scaled = scale * (column - tf.matmul(changes, factors, transpose_a=True))
    rest = tf.expand_dims(curvatures, 1) * factors - changes @ scaled
    rest = tf.raw_ops.MatrixTriangularSolve(matrix=products, rhs=rest, lower=False, adjoint=True)
    return -tf.reshape(scaled + tf.matmul(steps, rest, transpose_a=True), [-1])


def _dot(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b, axis=0)
