"""Statistics of rows by group, in memory that is set by the groups and not by the rows."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from tfsom.core import labels
from tfsom.core.checks import DataError
from tfsom.core.data.rows import Batch, concatenate
from tfsom.core.data.values import is_missing

KEPT_VALUES = 2**23
# Bins of the logarithm of a distance: this many for each doubling, over all of float64.
BINS_AN_OCTAVE, OCTAVES = 512, 1100

# In these batches `x` is each row's group, `y` its values or its label, and `weight` is given.
Grouped = Iterable[Batch]


def members(group: np.ndarray, weight: np.ndarray, groups: int) -> scipy.sparse.csr_array:
    """(groups, rows), whose product with values sums them by group."""
    return scipy.sparse.csr_array((weight, (group, np.arange(len(group)))), (groups, len(group)))


def means(batches: Grouped, groups: int) -> np.ndarray:
    """(groups, variables), over the values that are not NaN; NaN where there are none."""
    sums, totals = np.zeros((2, groups, 1))
    for group, values, weight, _ in batches:
        own = members(group, weight, groups)
        if scipy.sparse.issparse(values):
            sums, totals = sums + (own @ values).toarray(), totals + own.sum(axis=1)[:, None]
            continue
        there = ~np.isnan(values)
        sums, totals = sums + own @ np.where(there, values, 0), totals + own @ there
    return sums / np.where(totals > 0, totals, np.nan)


def medians(batches: Grouped, groups: int, bounded: bool) -> np.ndarray:
    """As `means`. If `bounded`, of a random sample of each group that has too many rows."""
    held: list[Batch] = []
    priorities: list[np.ndarray] = []
    rng, sampled = np.random.default_rng(0), False

    def sample() -> None:
        joined, priority = concatenate(held), np.concatenate(priorities)
        order = np.argsort(joined.x + priority)
        rank = np.arange(len(order)) - np.searchsorted(joined.x[order], joined.x[order])
        kept = order[rank < most]
        held[:], priorities[:] = [joined.take(kept)], [priority[kept]]

    for batch in batches:
        held.append(batch)
        priorities.append(rng.random(len(batch.x)))
        most = max(KEPT_VALUES // (groups * (batch.y.shape[1] + 3)), 101)
        if bounded and sum(map(len, priorities)) > 2 * most * groups:
            sample()
            sampled = True
    # Or the rows since the last time would all count, and earlier ones only by their sample.
    if sampled:
        sample()
    group, values, weight, _ = concatenate(held)
    order = np.argsort(group, kind="stable")
    parts = np.split(order, np.searchsorted(group[order], np.arange(1, groups)))
    return np.array([_medians(values[own], weight[own]) for own in parts])


def _medians(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if not len(values):
        return np.full(values.shape[1], np.nan)
    order, columns = np.argsort(values, axis=0), np.arange(values.shape[1])
    values = values[order, columns]
    running = np.cumsum(weight[order] * ~np.isnan(values), axis=0)
    # Where half of the weight ends between two values, the median is midway.
    places = (
        np.argmax(running >= half * running[-1], axis=0) for half in (0.5 - 1e-12, 0.5 + 1e-12)
    )
    return np.mean([values[place, columns] for place in places], axis=0)


def label_counts(batches: Grouped, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and the weight of each in each group; a missing one is skipped."""
    names, counts = None, np.zeros((groups, 0))
    for group, y, weight, _ in batches:
        if y is not None and y.dtype.kind in "OfMm" and y.size == len(y):
            there = np.flatnonzero(~_are_missing(y.ravel()))
            if not len(there):
                continue
            group, y, weight = group[there], y[there], weight[there]
        found = labels.distinct(labels.as_labels(y))
        every = found if names is None else labels.distinct(np.concatenate([names, found]))
        cells = group * len(every) + labels.encode(y, every)
        more = np.bincount(cells, weight, groups * len(every)).astype(float).reshape(groups, -1)
        if names is not None:
            more[:, labels.encode(names, every)] += counts
        names, counts = every, more
    if names is None:
        raise DataError("All labels are missing.")
    return names, counts


def _are_missing(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind != "O":
        return np.isnan(y)
    return np.array([not isinstance(item, str) and is_missing(item) for item in y.tolist()])


class DistanceCounts:
    """A fine histogram of distances."""

    def __init__(self) -> None:
        self.counts = np.zeros(2 * OCTAVES * BINS_AN_OCTAVE)

    def add(self, distance: np.ndarray, weight: np.ndarray) -> None:
        octaves = np.log2(np.maximum(distance, np.finfo(float).tiny)) + OCTAVES
        np.add.at(self.counts, (octaves * BINS_AN_OCTAVE).astype(int), weight)

    def upper_quantile(self, share: float) -> float:
        """The distance that at most `share` of the weight exceeds, rounded up by at most 0.14%."""
        last = np.searchsorted(np.cumsum(self.counts), (1 - share - 1e-12) * self.counts.sum())
        return float(2 ** ((last + 1) / BINS_AN_OCTAVE - OCTAVES))
