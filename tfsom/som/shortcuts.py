"""Less work for the same map: which rows and units an epoch needs, and their quick search."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsom.core import graphs, search
from tfsom.core.rows import Batch
from tfsom.som import matching
from tfsom.som.batch import sums_by_unit
from tfsom.som.medians import Bins
from tfsom.som.space import Space
from tfsom.som.subspace import Projection

ROWS_PER_NEIGHBORHOOD = 50
# The epochs that settle the map decide its last digits, and so take more.
SETTLING_FACTOR = 3
# With fewer rows an epoch, rare clusters are lost. Narrow rows are cheap, and get the higher floor.
MIN_ROWS_WIDE, MIN_ROWS_NARROW = 2000, 10_000
MIN_SHARE = 1 / 50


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


class View(NamedTuple):
    """How rows meet units in an epoch."""

    space: Space
    gaps: bool
    bins: Bins | None  # for the Manhattan update
    projection: Projection | None = None
    find: search.Search = search.roughly_nearest

    def winners(self, x: tf.Tensor, searched: tf.Tensor, count: int) -> tf.Tensor:
        z, gaps = self.space.embed(x, self.gaps), self.gaps
        return matching.winners(z, searched, self.space, count, gaps, self.find, self.projection)


def exact_sums(batch: Batch, codebook: tf.Tensor, view: View) -> tf.Tensor:
    """The sums or histograms for the true BMUs."""
    bmus = matching.nearest(batch.x, codebook, view.space, 1, view.gaps)
    return _tally(batch, bmus, codebook, view)


@graphs.lean
def sums(batch: Batch, searched: tf.Tensor, view: View) -> tf.Tensor:
    """The sums or histograms for the `searched` units, which are embedded as `view` says."""
    return _tally(batch, view.winners(batch.x, searched, 1), searched, view)


@graphs.lean
def _tally(batch: Batch, bmus: tf.Tensor, searched: tf.Tensor, view: View) -> tf.Tensor:
    if view.bins:
        return view.bins.histograms(batch, bmus, searched)
    rows = batch._replace(x=view.space.normalized(batch.x, view.gaps))
    return sums_by_unit(rows, bmus, searched, view.gaps)


@graphs.lean
def match(
    x: tf.Tensor, codebook: tf.Tensor, count: int, searched: tf.Tensor, view: View
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `matching.match` by the rough search. The distance is the true one."""
    units = view.winners(x, searched, count)
    return units, matching.to_units(x, codebook, view.space, units, view.gaps)
