"""Clusters of a map's units."""

import numbers
from typing import Any

import numpy as np
import scipy.sparse

# It imports each of its modules at first use, and these take a tenth of a second.
import sklearn

from tfsom.core import checks
from tfsom.som.grid import Grid

MOST_CHOSEN = 10
SILHOUETTE_UNITS = 2000


def cluster(points: np.ndarray, grid: Grid, by_product: bool, how: Any) -> np.ndarray:
    """The cluster of each unit, (units,), given the embedded codebook. See `cluster_units`."""
    if hasattr(how, "fit_predict"):
        return np.asarray(sklearn.clone(how).fit_predict(points), int)
    if not isinstance(how, numbers.Integral | None):
        raise ValueError(
            f"Give a number of clusters or a scikit-learn clusterer. Received: {how!r}"
        )
    if how is not None and checks.integer("clusters", how) > grid.units:
        raise ValueError(f"A map of {grid.units} units cannot have {how} clusters.")
    if grid.units < 3:
        return np.arange(grid.units) % int(how or 1)
    metric = "euclidean" if by_product else "manhattan"
    merges = _merges(points, grid, metric)
    if how is not None:
        return _cut(merges, int(how))
    options = [_cut(merges, count) for count in range(2, min(MOST_CHOSEN, grid.units - 1) + 1)]
    judged = np.random.default_rng(0).permutation(grid.units)[:SILHOUETTE_UNITS]

    def clearness(found: np.ndarray) -> float:
        several = len(set(found[judged])) > 1
        return (
            sklearn.metrics.silhouette_score(points[judged], found[judged], metric=metric)
            if several
            else -1
        )

    return max(options, key=clearness)


def _merges(points: np.ndarray, grid: Grid, metric: str) -> np.ndarray:
    """The tree of merges of clusters that share a side, (units − 1, 2)."""
    a, b = grid.neighbor_pairs(corners=False)
    sides = scipy.sparse.csr_array((np.ones(len(a)), (a, b)), (grid.units, grid.units))
    linkage = "ward" if metric == "euclidean" else "average"
    tree = sklearn.cluster.AgglomerativeClustering(
        1, metric=metric, linkage=linkage, connectivity=sides, compute_full_tree=True
    )
    return tree.fit(points).children_


def _cut(merges: np.ndarray, count: int) -> np.ndarray:
    """The clusters before the last `count` − 1 merges, in the order of their first unit."""
    units = len(merges) + 1
    root = np.arange(2 * units - 1)
    for step in reversed(range(units - count)):
        root[merges[step]] = root[units + step]
    _, first, found = np.unique(root[:units], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[found]
