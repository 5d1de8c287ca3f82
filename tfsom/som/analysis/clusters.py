"""Clusters of a map's units, and how clear each number of them is."""

import functools
import numbers
from typing import Any

import numpy as np
import scipy.sparse

# It imports each of its modules at first use, and these take a tenth of a second.
import sklearn

from tfsom.core import checks
from tfsom.som.analysis import merging, statistics
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.links import UnitGraph
from tfsom.som.parameters import Parameters

LINKAGES = ("density", "average", "ward")
MOST_CHOSEN = 100
# Where the number is chosen, a cluster with fewer rows and a smaller share is some outliers.
LEAST_ROWS, LEAST_SHARE = 10, 0.01
# Dense matrices are kept to these sides, by merging close units first or by a sample.
SPECTRUM_NODES, SILHOUETTE_NODES, AVERAGE_NODES = 600, 1000, 2500
# Eigenvalues below this all mean that a part is cut off.
UNLINKED = 1e-4


def check(how: Any, linkage: str | None, has_rows: bool) -> str | None:
    """The linkage to use; None for a scikit-learn clusterer."""
    if hasattr(how, "fit_predict"):
        if linkage is not None:
            raise ValueError("A scikit-learn clusterer takes no `linkage` here. Give it its own.")
        return None
    if not isinstance(how, numbers.Integral | None):
        raise ValueError(
            "Give a number of clusters, None or a scikit-learn clusterer first, and rows as `x`. "
            f"Received: {type(how).__name__}"
        )
    if how is not None:
        checks.integer("clusters", how)
    if linkage == "density" and not has_rows:
        raise ValueError("Clusters by density need the rows. Pass `x`.")
    return checks.choice("linkage", linkage or ("density" if has_rows else "ward"), LINKAGES)


def cluster(own: Parameters, graph: UnitGraph, how: Any, linkage: str | None) -> np.ndarray:
    """The cluster of each unit, (units,), numbered in the order of their first unit."""
    if linkage is None:
        occupied, found = graph.hits > 0, np.zeros(len(graph.hits), int)
        found[occupied] = sklearn.clone(how).fit_predict(graph.points[occupied])
        found = found[own.most_similar(occupied)]
    elif how is None:
        tree = without_outliers(own, graph, linkage)
        found = tree.clusters(tree.best)
    else:
        found = Hierarchy(own, graph, linkage).clusters(int(how))
    return Groups.of(np.where(found < 0, np.array(None), found)).numbers


def without_outliers(own: Parameters, graph: UnitGraph, linkage: str) -> "Hierarchy":
    """A hierarchy whose best number of clusters spends none on a few rows."""
    for _ in range(3):
        tree = Hierarchy(own, graph, linkage)
        found, rows = tree.clusters(tree.best), graph.rows * (graph.hits > 0)
        small = np.bincount(found, rows) < min(LEAST_ROWS, LEAST_SHARE * rows.sum())
        if not small.any():
            break
        graph = graph.without(small[found])
    return tree


class Hierarchy:
    """Clusters of any number. Only the units with rows, the nodes, decide them."""

    def __init__(self, own: Parameters, graph: UnitGraph, linkage: str) -> None:
        self.own, self.graph, self.linkage = own, graph, linkage
        self._metric = "euclidean" if own.space.metric.by_product else "cityblock"
        self.nodes = np.flatnonzero(graph.hits)
        self.links = graph.links[self.nodes][:, self.nodes]

    def clusters(self, count: int) -> np.ndarray:
        """(units,). A unit without rows follows the most similar one with some."""
        most = len(self.graph.hits if self.linkage == "ward" else self.nodes)
        if count > most:
            kind = "units" if most == len(self.graph.hits) else "units with rows"
            raise ValueError(f"A map of {most} {kind} cannot have {count} clusters.")
        if self.linkage == "ward":
            return merging.cut(self._by_ward, count)
        found = np.zeros(len(self.graph.hits), int)
        found[self.nodes] = self._refined(count) if self.linkage == "density" else self._cut(count)
        return found[self.own.most_similar(self.graph.hits > 0)]

    @property
    def best(self) -> int:
        return max(self.scores, key=self.scores.__getitem__, default=min(len(self.nodes), 2))

    @functools.cached_property
    def scores(self) -> dict[int, float]:
        """For each number of clusters, their modularity (Newman and Girvan, 2004) times a clarity.

        The modularity is low for clusters that cut through links, or that hold nearly all of them.
        The clarity is the `_eigengap` for density, and else the `_silhouette`.
        """
        links, nodes, scores = self.links.tocoo(), len(self.nodes), {}
        share, ends = links.data / links.data.sum(), np.array(links.coords)
        for count in range(2, min(MOST_CHOSEN, max(nodes // 3, 10), nodes - 1) + 1):
            a, b = (found := self._cut(count))[ends]
            modularity = share[a == b].sum() - np.square(np.bincount(a, share)).sum()
            clarity = (
                self._eigengap(count) if self.linkage == "density" else self._silhouette(found)
            )
            scores[count] = float(clarity * max(modularity, 0))
        return scores

    def _eigengap(self, count: int) -> float:
        """log(λ_{k+1} / λ_k) of the graph's Laplacian, which jumps after k clear parts.

        Evenly spread rows would give about log(k / (k − 1)), which is taken off.
        """
        last, following = self._spectrum[1][count - 1 : count + 1] + UNLINKED
        return np.log(following / last * (count - 1) / count)

    def _silhouette(self, found: np.ndarray) -> float:
        """Rousseeuw's (1987), of the units as weighted points."""
        judged, apart = self._distances
        own, weight = (
            np.unique(found[judged], return_inverse=True)[1],
            self.graph.hits[self.nodes[judged]],
        )
        means, each = merging.centres(apart, weight, own), np.arange(len(judged))
        inside, means[own, each] = means[own, each], np.inf
        total, outside = np.bincount(own, weight)[own], means.min(axis=0)
        inside *= total / np.maximum(total - weight, 1e-12 * total)
        ratios = np.minimum(inside, outside) / np.maximum(inside, outside).clip(1e-300)
        alone = np.bincount(own)[own] == 1
        mean = np.average(np.sign(outside - inside) * (1 - ratios) * ~alone, weights=weight)
        # Without clear clusters it is about the same for all numbers, and then few are of more use.
        return mean * len(means) ** -0.05

    @functools.cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Some of the nodes, and the distances between them."""
        judged = np.random.default_rng(0).permutation(len(self.nodes))[:SILHOUETTE_NODES]
        points = self.graph.points[self.nodes[judged]]
        return judged, scipy.spatial.distance.cdist(points, points, self._metric)

    def _cut(self, count: int) -> np.ndarray:
        if self.linkage == "ward":
            return merging.cut(self._by_ward, count)[self.nodes]
        if self.linkage == "density" or count > AVERAGE_NODES:
            return merging.cut(self._by_links, count)
        groups, merges = self._by_average
        return merging.cut(merges, count)[groups]

    def _refined(self, count: int) -> np.ndarray:
        """Merging cannot undo its early steps. k-means in the eigenvectors moves the borders."""
        found, (groups, values, vectors) = self._cut(count), self._spectrum
        if not 1 < count < len(values) or values[count] < UNLINKED:
            return found
        points, weight = sklearn.preprocessing.normalize(vectors[groups, :count]), self.links.sum(1)
        start = merging.centres(points, weight, found)
        moved = sklearn.cluster.k_means(points, count, sample_weight=weight, init=start)[1]
        return moved if len(set(moved)) == count else found

    @functools.cached_property
    def _by_links(self) -> np.ndarray:
        return merging.by_links(self.links, self.graph.points[self.nodes])

    @functools.cached_property
    def _by_ward(self) -> np.ndarray:
        grid, hits = self.own.options.grid, self.graph.hits
        a, b = grid.neighbor_pairs(corners=False)
        sides = scipy.sparse.csr_array((np.ones(len(a)), (a, b)), (grid.units, grid.units))
        # Empty units keep the clusters in one piece, and weigh next to nothing.
        weight = np.maximum(hits / hits.max(), 1e-15)
        return merging.by_ward(sides + sides.T, self.graph.points, weight)

    @functools.cached_property
    def _by_average(self) -> tuple[np.ndarray, np.ndarray]:
        groups = self._groups(AVERAGE_NODES)
        points = merging.centres(self.graph.points[self.nodes], self.graph.hits[self.nodes], groups)
        return groups, merging.by_linkage(points, "average", self._metric)

    @functools.cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's group, and the eigenvalues and vectors of their normalized Laplacian."""
        groups = self._groups(SPECTRUM_NODES)
        members = statistics.members(groups, np.ones(len(groups)), groups.max() + 1)
        links = (members @ self.links @ members.T).toarray()
        root = np.sqrt(links.sum(axis=1))
        values, vectors = np.linalg.eigh(np.eye(len(links)) - links / root / root[:, None])
        return groups, values.clip(0), vectors

    def _groups(self, most: int) -> np.ndarray:
        nodes = len(self.nodes)
        return np.arange(nodes) if nodes <= most else merging.cut(self._by_links, most)
