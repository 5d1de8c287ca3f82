"""L-BFGS that hands back control after each step, which SciPy's does not.

Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 3.1. The line search only backs
off, because the cost has a kink wherever a winner changes.
"""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

MEMORY = 12
HALVINGS = 12


def descend(
    function: Callable[[np.ndarray], tuple[float, np.ndarray, Any]],
    point: np.ndarray,
    pairs: collections.deque,
) -> Iterator[tuple[np.ndarray, Any]]:
    """Yield (point, extra) at the start and after each step, until no step lowers the value.

    `function` maps a vector to (value, gradient, extra). `pairs` is the memory of (step, change of
    the gradient, their product): empty, or as an earlier descent left it at `point`.
    """
    value, gradient, extra = function(point)
    yield point, extra
    while _dot(gradient, gradient) > 1e-30:
        step = _direction(gradient, pairs)
        for _ in range(HALVINGS):
            trial = function(point + step)
            if trial[0] < value + 1e-4 * _dot(gradient, step):
                break
            step = step / 2
        else:
            if not pairs:
                return
            pairs.clear()
            continue
        change = trial[1] - gradient
        curvature = _dot(step, change)
        if curvature > 1e-6 * np.sqrt(_dot(step, step) * _dot(change, change)):
            pairs.append((step, change, curvature))
        point = point + step
        value, gradient, extra = trial
        yield point, extra


def _direction(gradient: np.ndarray, pairs: collections.deque) -> np.ndarray:
    if not pairs:
        return -0.5 * gradient / np.sqrt(_dot(gradient, gradient))
    direction, factors = -gradient, []
    for step, change, curvature in reversed(pairs):
        factors.append(_dot(step, direction) / curvature)
        direction -= factors[-1] * change
    _, change, curvature = pairs[-1]
    direction *= curvature / _dot(change, change)
    for (step, change, curvature), factor in zip(pairs, reversed(factors), strict=True):
        direction += (factor - _dot(change, direction) / curvature) * step
    return direction


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    # Not BLAS, whose threads would compete with TensorFlow's.
    return np.einsum("i,i", a, b)
