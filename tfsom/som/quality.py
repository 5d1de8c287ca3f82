"""How well a codebook fits rows."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, search
from tfsom.core.rows import Batch
from tfsom.som.grid import Grid


class Errors(NamedTuple):
    """Means over rows, weighted by their sample weights."""

    quantization: float  # distance to the BMU
    squared: float  # its square
    topographic: float  # whether the two best units are apart on the grid


def match(x: tf.Tensor, codebook: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's `count` best units, (rows, count), and its squared distance to the best."""
    x = graphs.as_tensor(x)
    units = search.nearest(x, codebook, count)
    return units, distances.to_units(x, codebook, units)


def errors(
    batches: Iterable[Batch], grid: Grid, matcher: Callable[[Any], tuple[tf.Tensor, tf.Tensor]]
) -> Errors:
    """Measure rows by a function like `match`. With one unit a row, no row is counted apart."""
    sums, total = np.zeros(3), 0.0
    for batch in batches:
        units, squared = (part.numpy() for part in matcher(batch.x))
        apart = ~grid.adjacent(units[:, 0], units[:, -1])
        weight = np.ones(len(units)) if batch.weight is None else batch.weight
        sums += [(weight * values).sum() for values in (np.sqrt(squared), squared, apart)]
        total += weight.sum()
    return Errors(*(sums / total).tolist())


def as_logs(measured: Errors) -> dict[str, float]:
    """The errors under their logged names. The loss is the quantization error."""
    return {
        "loss": measured.quantization,
        "quantization_error": measured.quantization,
        "topographic_error": measured.topographic,
    }


def u_matrix(codebook: np.ndarray, grid: Grid) -> np.ndarray:
    """Each unit's mean distance to the units adjacent to it, of shape (m, n)."""
    total, neighbors = np.zeros((2, grid.units))
    for a, b in grid.neighbor_pairs():
        gap = np.linalg.norm(codebook[a] - codebook[b], axis=1)
        for unit in (a, b):
            total[unit] += gap
            neighbors[unit] += 1
    return (total / np.maximum(neighbors, 1)).reshape(grid.m, grid.n)
