"""Less work for the same map: which rows and units an epoch needs, and their quick search."""

import numpy as np
import tensorflow as tf

from tfsom.core import distances, graphs, search
from tfsom.core.rows import Batch
from tfsom.som import batch as batch_update
from tfsom.som.subspace import Projection

ROWS_PER_NEIGHBORHOOD = 50
# The epochs that settle the map decide its last digits, and so take more.
SETTLING_FACTOR = 3
# With fewer rows an epoch, rare clusters are lost. Narrow rows are cheap, and get the higher floor.
MIN_ROWS_WIDE, MIN_ROWS_NARROW = 2000, 10_000
MIN_SHARE = 1 / 50
# From here on, pruning saves more than the exact search costs over the rough one.
PRUNED_UNITS = 4000
PRUNED_ROWS = 16_000


def sample_sizes(widths: np.ndarray, units: int, rows: int, features: int) -> np.ndarray:
    """How many rows each epoch takes, given the Gaussian width of each.

    A unit averages the rows of about 4π width² units, so 50 · units / (4π width²) rows give its
    target well. The epochs at the final width share the rows between them; no other epoch needs
    more than one of those.
    """
    settling = widths == widths[-1:]
    needed = ROWS_PER_NEIGHBORHOOD * units / np.maximum(4 * np.pi * widths**2, 1)
    needed[settling] *= SETTLING_FACTOR
    share = rows / max(settling.sum(), 1)
    least = max(np.clip(500_000 / features, MIN_ROWS_WIDE, MIN_ROWS_NARROW), MIN_SHARE * rows)
    return np.ceil(np.maximum(np.minimum(needed, share), least)).astype(int)


def probe_size(units: int, features: int) -> int:
    """How many rows measure the errors after each epoch: few enough to cost little."""
    return int(np.clip(2**21 // (units * (features + 24)), 256, 2000))


def stride(width: float) -> int:
    """While the Gaussian is wide the codebook is smooth, and every so many units will do."""
    return max(1, int(width / 1.5))


def sums(batch: Batch, searched: tf.Tensor, projection: Projection | None) -> tuple[tf.Tensor, ...]:
    """`sums_by_unit` for the `searched` units, which lie in the `projection` if there is one."""
    if (searched.shape[0] or 0) < PRUNED_UNITS or (batch.x.shape[0] or 0) < PRUNED_ROWS:
        return _rough_sums(batch, searched, projection)
    bmus = search.nearest(projection(batch.x) if projection else batch.x, searched)
    return batch_update.sums_by_unit(batch, bmus, searched)


@graphs.traced
def _rough_sums(
    batch: Batch, searched: tf.Tensor, projection: Projection | None
) -> tuple[tf.Tensor, ...]:
    bmus = search.roughly_nearest(projection(batch.x) if projection else batch.x, searched)
    return batch_update.sums_by_unit(batch, bmus, searched)


@graphs.traced
def match(
    x: tf.Tensor,
    codebook: tf.Tensor,
    count: int,
    projection: Projection | None,
    searched: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `quality.match` by the rough search. The distance is the true one."""
    units = search.roughly_nearest(projection(x) if projection else x, searched, count)
    return units, distances.to_units(x, codebook, units)
