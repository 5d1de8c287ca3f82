"""A graph of the units whose links are strong where many rows lie between two of them.

It follows the CONN matrix of Taşdemir and Merényi (2009), with soft links to several units.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
import sklearn
import tensorflow as tf

from tfsom.core.data import sampling
from tfsom.core.data.rows import Batch, Rows
from tfsom.som import occupancy
from tfsom.som.analysis import statistics
from tfsom.som.parameters import Matched, Parameters
from tfsom.som.training.pca import principal_axes

# A row links its unit to the nearest few among that unit's nearest others.
LINKS, CANDIDATES = 3, 12
STEEPNESS = 2
# A unit's link to itself, for each row after the first. It lets a small, far cluster stand alone.
LOOP = 0.02
DIMENSIONS = 100


class UnitGraph(NamedTuple):
    points: np.ndarray  # (units, dimensions): scaled, and at the mean of their rows
    hits: np.ndarray  # (units,): the weight of those rows
    rows: np.ndarray  # (units,): their number
    links: scipy.sparse.csr_array  # (units, units), symmetric

    @classmethod
    def of_rows(cls, own: Parameters, rows: Rows) -> "UnitGraph":
        """In two passes: one for the means, and one for the links."""
        hits, counts, squares = tallies = np.zeros((3, len(own.mass)))

        # Rows that lie in memory anyway need only one search.
        kept = list(own.matched(rows.batches())) if sampling.in_memory(rows) else None

        def matched() -> Iterable[Matched]:
            return kept or own.matched(rows.batches())

        def grouped() -> Iterator[Batch]:
            for batch, units, _ in matched():
                x, weight, squared = batch.x, batch.weight, own.squared_to(batch, units[:, None])
                for tally, terms in zip(
                    tallies, (weight, None, weight * squared[:, 0]), strict=True
                ):
                    tally += np.bincount(units, terms, len(hits))
                space = own.space_for(batch.value_weight)
                x = x if scipy.sparse.issparse(x) else np.asarray(space.normalized(x))
                yield Batch(units, x, weight)

        means = statistics.means(grouped(), len(hits))
        moved = own._replace(codebook=tf.constant(np.where(np.isnan(means), own.codebook, means)))
        spread = squares / np.where(hits > 0, hits, 1)
        return cls(*_linked(moved, hits, counts, spread, matched))

    @classmethod
    def of_fit(cls, own: Parameters) -> "UnitGraph":
        """Each unit stands in for the training rows that it won."""
        hits = occupancy.hits_of_fit(own.options, own.mass.numpy())
        units, means = np.flatnonzero(hits), own.codebook.numpy()
        if np.any(own.mass):
            means = occupancy.means_of_fit(own.options, hits, means, steps=3)
        own = own._replace(codebook=tf.constant(means))
        rows = Matched(Batch(means[units], None, hits[units]), units, units)
        return cls(*_linked(own, hits, hits, 0 * hits, lambda: [rows]))

    def without(self, units: np.ndarray) -> "UnitGraph":
        """As if the units of this mask had no rows."""
        return self._replace(hits=self.hits * ~units)


def points_of(own: Parameters) -> np.ndarray:
    """The scaled codebook; if it is wide, along its principal axes."""
    space = own.space
    points = space.embed(own.codebook).numpy() * (space.share > 0)
    points -= points.mean(axis=0)
    if points.shape[1] <= DIMENSIONS:
        return points
    return points @ principal_axes(points, DIMENSIONS, iterations=2).T


def _linked(
    own: Parameters,
    hits: np.ndarray,
    counts: np.ndarray,
    spread: np.ndarray,
    matched: Callable[[], Iterable[Matched]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, scipy.sparse.csr_array]:
    """A row adds exp(−2 (d_b² − d_a²) / √(s_a s_b)) to the link from its unit a to a unit b.

    A unit's scale s is the `spread`, the mean d² of its rows, plus the d² to the nearest
    other unit. So links are about as strong in thin clusters as in dense ones.
    """
    points, occupied, units = points_of(own), np.flatnonzero(hits), len(hits)
    count = min(CANDIDATES, len(occupied) - 1)
    others, sums = np.zeros((units, count), np.int32), np.zeros(units * count)
    if count:
        search = sklearn.neighbors.NearestNeighbors(n_neighbors=count).fit(points[occupied])
        others[occupied] = occupied[search.kneighbors(return_distance=False)]
        spacing = own.squared_to(Batch(own.codebook.numpy()), others[:, :1])[:, 0]
        root = np.sqrt(np.maximum(spread + spacing, 1e-300))
        for rows, bmus, _ in matched():
            # A stream that draws at random may reach other units in this pass.
            near, weight = others[bmus], rows.weight * (hits[bmus] > 0)
            squared = own.squared_to(rows, np.c_[bmus, near])
            lead = np.maximum(squared[:, 1:] - squared[:, :1], 0)
            with np.errstate(over="ignore"):
                strength = np.exp(-STEEPNESS * lead / root[near] / root[bmus, None])
            if count > LINKS:
                strength *= lead <= np.partition(lead, LINKS - 1, axis=1)[:, LINKS - 1, None]
            cells = bmus[:, None] * count + np.arange(count)
            sums += np.bincount(cells.ravel(), (strength * weight[:, None]).ravel(), len(sums))
    ends = np.arange(units).repeat(count), others.ravel()
    kept = sums > 1e-12 * hits[ends[0]]
    links = scipy.sparse.csr_array((sums[kept], [end[kept] for end in ends]), (units, units))
    loops = hits * (1e-9 + LOOP * (1 - 1 / np.maximum(counts, 1)))
    return points, hits, counts, (links + links.T + scipy.sparse.diags_array(loops)).tocsr()
