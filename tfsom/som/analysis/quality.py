"""How well a codebook fits rows."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch
from tfsom.som import matching
from tfsom.som.grid import Grid
from tfsom.som.space import Space


class Errors(NamedTuple):
    """Means over rows, weighted by their sample weights."""

    quantization: float  # distance to the BMU
    squared: float  # its square
    topographic: float  # whether the two best units are apart on the grid


def errors(
    batches: Iterable[Batch], grid: Grid, matcher: Callable[[Any, Any], tuple[Any, Any]]
) -> Errors:
    """Measure rows by a function like `matching.match`, without those that have no unit."""
    sums, total = np.zeros(3), 0.0
    for batch in map(Batch.weighed, batches):
        units, squared = map(np.asarray, matcher(batch.x, batch.value_weight))
        apart = ~grid.adjacent(units[:, 0], units[:, -1])
        weight, squared = np.where(units[:, 0] < 0, 0, [batch.weight, squared])
        sums += [(weight * values).sum() for values in (np.sqrt(squared), squared, apart)]
        total += weight.sum()
    if not total:
        raise nothing_to_measure()
    return Errors(*(sums / total).tolist())


def as_logs(measured: Errors) -> dict[str, float]:
    """The errors under their logged names. The loss is the quantization error."""
    return {
        "loss": measured.quantization,
        "quantization_error": measured.quantization,
        "topographic_error": measured.topographic,
    }


def nothing_to_measure() -> DataError:
    return DataError("No row has anything to measure: all are NaN or, for the cosine, zero.")


def neighbor_distances(codebook: tf.Tensor, grid: Grid, space: Space) -> np.ndarray:
    """Between the units of each of the grid's `neighbor_pairs`."""
    (a, b), parts = grid.neighbor_pairs(), [np.zeros(0)]
    for start in range(0, len(a), grid.units):
        own = slice(start, start + grid.units)
        rows, units = tf.gather(codebook, a[own]), np.int32(b[own, None])
        parts.append(np.sqrt(matching.to_units(rows, codebook, space, units)))
    return np.concatenate(parts)


def u_matrix(codebook: tf.Tensor, grid: Grid, space: Space) -> np.ndarray:
    """Each unit's mean distance to the units adjacent to it, of shape (m, n)."""
    ends, distances = (
        np.concatenate(grid.neighbor_pairs()),
        neighbor_distances(codebook, grid, space),
    )
    total, neighbors = (np.bincount(ends, own, grid.units) for own in (np.tile(distances, 2), None))
    return (total / np.maximum(neighbors, 1)).reshape(grid.m, grid.n)
