"""Methods of a map that find, name and test its clusters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfsom.core import checks
from tfsom.core.data import frames, sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.som.analysis import clusters, stability
from tfsom.som.analysis.annotations import Groups
from tfsom.som.analysis.links import UnitGraph
from tfsom.som.analysis.units import UnitMethods, table_of
from tfsom.som.parameters import Parameters


class ClusterMethods(UnitMethods):
    @property
    def unit_clusters(self) -> np.ndarray | None:
        """Each unit's cluster, (m, n): numbers with −1 for none, or names with None; or None.

        They can be edited in place or assigned, as labels can.
        """
        return self.notes.value.clusters if self.built else None

    @unit_clusters.setter
    def unit_clusters(self, values: Any) -> None:
        grid = self._checked_grid("unit_clusters", values)
        if grid is not None:
            named = any(isinstance(item, str) for item in grid.flat)
            convert = (lambda item: None if item in (None, -1) else str(item)) if named else _number
            grid = np.vectorize(convert, [object if named else int])(grid)
        self._annotate(clusters=grid, method=None)

    @property
    def cluster_names(self) -> list[Any] | None:
        """The clusters in the order of all results: their numbers, until they get names.

        Assign a list, or a dict from some of them to new names. Clusters of one name become one.
        """
        return None if (grid := self.unit_clusters) is None else Groups.of(grid).names.tolist()

    @cluster_names.setter
    def cluster_names(self, names: Any) -> None:
        notes = self.snapshot().annotations
        numbers, old = Groups.of(notes.required("clusters"))
        if isinstance(names, Mapping):
            keys, names = list(map(str, old)), {str(key): name for key, name in names.items()}
            if unknown := [key for key in names if key not in keys]:
                raise ValueError(f"The map has no cluster {unknown[0]!r}, but {keys}.")
            names = [names.get(key, key) for key in keys]
        if isinstance(names, str) or len(names) != len(old):
            raise ValueError(f"The map has {len(old)} clusters to name. Received: {names!r}")
        texts = [None if name is None else str(name) for name in names]
        self.unit_clusters = np.array([*texts, None], object)[numbers]
        self._annotate(method=notes.method)

    def cluster_units(
        self,
        how: Any = None,
        x: Any = None,
        *,
        linkage: str | None = None,
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Set `unit_clusters`. Units without rows follow the most similar ones with some.

        Args:
            how: the number of clusters; None to take the best of `cluster_scores`; or any
                scikit-learn clusterer, for the scaled units that have rows.
            x: rows, which are read twice. Without them, the units stand in for their training rows.
            linkage: "density" parts clusters of any shape where few rows lie; it needs `x`, and is
                the default with it. "average" is FlowSOM's. "ward" gives compact clusters that
                are each in one piece on the grid, and is the default without `x`.
            sample_weight: a weight for each row.
        """
        own, linkage = self.snapshot(), clusters.check(how, linkage, x is not None)
        found = clusters.cluster(own, self._graph(own, x, sample_weight), how, linkage)
        self._annotate(clusters=self._shaped(found), method=linkage or how)
        return self.notes.value.clusters

    def cluster_scores(
        self, x: Any = None, *, linkage: str | None = None, sample_weight: Any = None
    ) -> dict[int, float]:
        """How clear each number of clusters is, from 2 to at most 100. Higher is clearer.

        The arguments are those of `cluster_units`.
        """
        own, linkage = self.snapshot(), str(clusters.check(None, linkage, x is not None))
        return clusters.without_outliers(own, self._graph(own, x, sample_weight), linkage).scores

    def predict_clusters(self, x: Any) -> np.ndarray:
        """The cluster of each row's unit: its number or −1; or its name, masked for none."""
        own = self.snapshot()
        grid, units = own.annotations.required("clusters"), self._by_rows(own.bmus, x)
        groups = Groups.of(grid)
        return groups.names_of(units) if grid.dtype == object else groups.of_units(units)

    def cluster_stability(self, x: Any, *, runs: int = 10, sample_weight: Any = None) -> Any:
        """A table that says how well each cluster recurs in maps of other seeds and other rows.

        Each of the `runs` fits a map on a random 80% of up to 100,000 rows, and finds as many
        clusters in the same way. `stability` is the mean Jaccard similarity to the closest one:
        above 0.75 a cluster is stable, and below 0.6 doubtful. `recovered` is the share of runs
        above 0.75. Clusters that were assigned, or loaded after a scikit-learn clusterer found
        them, are compared with those by density.
        """
        own, rng = self.snapshot(), np.random.default_rng(self.seed or 0)
        groups, method = self._groups(own, "cluster"), own.annotations.method or "density"
        every = self._read(x, None, sample_weight)
        rows = sampling.fixed_sample(every, stability.MOST_ROWS)
        found = groups.of_units(self._by_rows(own.bmus, rows))

        def others() -> Iterator[np.ndarray]:
            for _ in range(checks.integer("runs", runs)):
                part = _resampled(rows, rng)
                size = {"m": self.grid.m, "n": self.grid.n, "seed": int(rng.integers(2**31))}
                with self.distribute_strategy.scope():
                    other = self.from_config(self.get_config() | size)
                other.fit(part, verbose=0)
                graph = UnitGraph.of_rows(theirs := other.snapshot(), part)
                count = min(len(np.unique(found[found >= 0])), np.count_nonzero(graph.hits))
                how = (max(count, 1), method) if isinstance(method, str) else (method, None)
                grid = clusters.cluster(theirs, graph, *how)
                yield Groups.of(grid).of_units(other.predict(rows))

        weight = rows.data.weighed().weight
        similar = stability.similarities(found, others(), weight, len(groups.names))
        columns = {
            "cluster": groups.names,
            "share": np.bincount(found + 1, weight, len(groups.names) + 1)[1:] / weight.sum(),
            "stability": similar.mean(axis=0),
            "recovered": np.mean(similar >= stability.RECOVERED, axis=0),
        }
        return frames.labelled(table_of(x), columns, "cluster")

    def _graph(self, own: Parameters, x: Any, sample_weight: Any) -> UnitGraph:
        if x is None and sample_weight is not None:
            raise ValueError("`sample_weight` needs the rows. Pass `x`.")
        with self._own_device():
            if x is None:
                return UnitGraph.of_fit(own)
            return UnitGraph.of_rows(own, self._read(x, None, sample_weight))


def _number(item: Any) -> int:
    return -1 if item is None else int(item)


def _resampled(rows: ArrayRows, rng: np.random.Generator) -> ArrayRows:
    chosen = rng.permutation(len(rows))[: round(stability.RESAMPLED * len(rows))]
    part = rows.replace(rows.data.take(np.sort(chosen)))
    part.check()
    return part
