"""Questions to a trained map: statistics, labels and clusters of units, anomalies and gaps."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfsom.core import checks
from tfsom.core.data import sampling
from tfsom.core.data.columns import as_matrix, as_numbers, choose_columns, is_table
from tfsom.core.data.rows import Batch, Rows
from tfsom.core.model import Model
from tfsom.som import matching
from tfsom.som.analysis import clusters, quality, statistics
from tfsom.som.analysis.annotations import Notes
from tfsom.som.grid import Grid
from tfsom.som.parameters import Parameters


class Analysis(Model):
    """The part of `SelfOrganizingMap` that reads a trained map. Each method streams its rows.

    A row with nothing observed has no unit. Statistics leave it out, and lookups mark it.
    """

    grid: Grid
    notes: Notes

    def predict(self, x: Any) -> np.ndarray:
        raise NotImplementedError

    def hits(self, x: Any, *, sample_weight: Any = None) -> np.ndarray:
        """How many rows, or how much sample weight, each unit is the BMU of; shape (m, n)."""
        batches, bmus = self._read(x, sample_weight=sample_weight).batches(), self.snapshot().bmus
        counts = sum(np.bincount(bmus(b.x) + 1, b.weight, self.grid.units + 1) for b in batches)
        return self._on_grid(np.asarray(counts)[1:])

    def means(
        self, x: Any, values: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> Any:
        """The mean of `values` over the rows of each unit or, with `by="cluster"`, each cluster.

        `values` has one number a row or several, and is by default `x` itself; a dataset brings
        them as its `y`. The result is (m, n, ...) or (clusters, ...), NaN where there are no rows.
        For a DataFrame of values it is a DataFrame, with a row for each unit or cluster.
        """
        return self._summary(
            lambda _, *grouped: statistics.means(*grouped), x, values, by, sample_weight
        )

    def medians(
        self, x: Any, values: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> Any:
        """As `means`. On a large stream or memmap, it is the median of a sample of each group."""

        def compute(rows: Rows, batches: Any, groups: int) -> np.ndarray:
            return statistics.medians(batches, groups, not sampling.in_memory(rows))

        return self._summary(compute, x, values, by, sample_weight)

    def label_counts(
        self, x: Any, y: Any = None, *, by: str = "unit", sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sorted labels, and how many rows have each: (m, n, labels) or (clusters, labels)."""
        rows = self._read(x, y, sample_weight, labelled=True)
        names, counts = statistics.label_counts(*self._grouped(rows, by, own_rows=False))
        return names, self._on_grid(counts) if by == "unit" else counts

    def lookup(self, x: Any, unit_values: Any) -> Any:
        """The value of each row's unit, from an array of (m, n, ...) or (m · n, ...) or a table.

        A row without a unit gets NaN or, if the values cannot be NaN, is masked.
        """
        if getattr(getattr(unit_values, "index", None), "name", None) == "unit":
            unit_values = unit_values.reindex(range(self.grid.units))
        values, (m, n) = np.asanyarray(unit_values), (self.grid.m, self.grid.n)
        if values.shape[:2] == (m, n):
            values = values.reshape(m * n, *values.shape[2:])
        if values.shape[:1] != (m * n,):
            raise ValueError(
                f"The map has {m} × {n} units, but the values have shape {values.shape}."
            )
        units = self.predict(x)
        if hasattr(unit_values, "columns"):
            found = unit_values.reset_index(drop=True).reindex(units)
            return found.set_axis(x.index if hasattr(x, "columns") else range(len(units)))
        found = np.ma.masked_array(values[units], copy=True)
        found[units < 0] = np.ma.masked
        return found.filled(np.nan) if values.dtype.kind == "f" else _plain_if_whole(found)

    @property
    def unit_labels(self) -> np.ndarray | None:
        """(m, n) labels, or None. Edit them in place, or assign others; None is for no label."""
        return self.notes.value.labels if self.built else None

    @unit_labels.setter
    def unit_labels(self, labels: Any) -> None:
        self._annotate(labels=self._checked_grid("unit_labels", labels, object))

    def label_units(self, x: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Set `unit_labels` by majority. A unit without rows follows the most similar with some."""
        names, counts = self.label_counts(x, y, sample_weight=sample_weight)
        counts, own = counts.reshape(self.grid.units, -1), self.snapshot()
        voters = np.flatnonzero(counts.any(axis=1))
        similar = matching.best_units(own.codebook, tf.gather(own.codebook, voters), own.space)
        sources = voters[np.ravel(similar)]
        sources[voters] = voters
        self.unit_labels = names[counts[sources].argmax(axis=1)]
        return self.notes.value.labels

    def predict_labels(self, x: Any) -> np.ndarray:
        """The label of each row's unit. Rows without a unit or a label are masked."""
        own = self.snapshot()
        labels = _annotation(own, "labels", "label_units").ravel().tolist()
        known = np.array([label is not None for label in labels] + [False])
        names = [label for label in labels if label is not None] or [0]
        mixed = len({isinstance(name, str) for name in names}) > 1
        table = np.array(
            [names[0] if label is None else label for label in labels], object if mixed else None
        )
        units = self._by_rows(own.bmus, x)
        return _plain_if_whole(np.ma.masked_array(table[units], ~known[units]))

    @property
    def unit_clusters(self) -> np.ndarray | None:
        """(m, n) cluster numbers, with −1 for none; or None. They can be edited as labels can."""
        return self.notes.value.clusters if self.built else None

    @unit_clusters.setter
    def unit_clusters(self, numbers: Any) -> None:
        self._annotate(clusters=self._checked_grid("unit_clusters", numbers, int))

    def cluster_units(self, how: Any = None) -> np.ndarray:
        """Set `unit_clusters` from the scaled codebook.

        `how` is a number of clusters that are contiguous on the grid (Ward's method), None to
        choose from 2 to 10 by silhouette, or any scikit-learn clusterer.
        """
        own = self.snapshot()
        points = own.space.scaled(own.codebook).numpy()
        self.unit_clusters = clusters.cluster(points, self.grid, own.space.metric.by_product, how)
        return self.notes.value.clusters

    def predict_clusters(self, x: Any) -> np.ndarray:
        """The cluster of each row's unit, or −1."""
        own = self.snapshot()
        return np.append(_annotation(own, "clusters", "cluster_units"), -1)[
            self._by_rows(own.bmus, x)
        ]

    def anomaly_score(self, x: Any) -> np.ndarray:
        """Each row's distance to its BMU, or NaN."""
        return self._by_rows(self.snapshot().distances, x)

    @property
    def anomaly_threshold(self) -> float | None:
        """The score above which a row is an anomaly, or None. It can be assigned."""
        return self.notes.value.threshold if self.built else None

    @anomaly_threshold.setter
    def anomaly_threshold(self, score: float | None) -> None:
        self._annotate(threshold=checks.optional_number("anomaly_threshold", score, "[0, inf)"))

    def set_anomaly_threshold(
        self, x: Any, false_alarm_rate: float = 0.01, *, sample_weight: Any = None
    ) -> float:
        """Set the threshold that this share of the normal rows `x` exceed.

        Use rows that the map was not trained on: those that it was lie closer to it.
        """
        rate = checks.number("false_alarm_rate", false_alarm_rate, "(0, 1)")
        scored = self._measurable(
            self._read(x, sample_weight=sample_weight), self.snapshot().distances
        )
        threshold = statistics.upper_quantile(((b.x, b.weight) for b in scored), rate)
        self._annotate(threshold=threshold)
        return threshold

    def predict_anomalies(self, x: Any) -> np.ndarray:
        """Whether each row's score is above the threshold. A row without a score is not."""
        own = self.snapshot()
        return _annotation(own, "threshold", "set_anomaly_threshold") < self._by_rows(
            own.distances, x
        )

    def impute(self, x: Any) -> Any:
        """A copy of `x` with its BMU's weights in each gap. A row without a unit stays empty."""
        parameters = self.snapshot()
        codebook, space = parameters.codebook.numpy(), parameters.space

        def fill(rows: np.ndarray) -> np.ndarray:
            rows, gappy = np.array(rows), np.flatnonzero(np.isnan(rows).any(axis=1))
            if len(gappy):
                own, units = rows[gappy], parameters.bmus(rows[gappy])
                guesses = space.at_length_of(tf.constant(own, tf.float64), codebook[units])
                rows[gappy] = np.where(np.isnan(own) & (units >= 0)[:, None], guesses, own)
            return rows

        filled = self._by_rows(fill, x)
        if not is_table(x):
            return filled
        table, keys = (
            dict(x) if isinstance(x, Mapping) else x.copy(),
            choose_columns(x, self.features)[0],
        )
        gappy = np.isnan(as_matrix(x, self.features)[0]).any(axis=0)
        for key, column, changed in zip(keys, filled.T, gappy, strict=True):
            if changed:
                table[key] = column
        return table

    def _measurable(
        self, rows: Rows, function: Callable[[np.ndarray], np.ndarray], own_rows: bool = True
    ) -> Iterator[Batch]:
        """Batches with `function(x)` for `x`, of the rows where that is not negative or NaN.

        With `own_rows`, rows without a `y` get themselves as one.
        """
        found = False
        for x, y, weight in rows.batches():
            batch = Batch(function(x), x if y is None and own_rows else y, weight).weighed()
            kept = np.flatnonzero((batch.x >= 0) & (batch.weight > 0))
            if len(kept):
                found = True
                yield batch if len(kept) == len(x) else batch.take(kept)
        if not found:
            raise quality.nothing_to_measure()

    def _grouped(self, rows: Rows, by: str, own_rows: bool = True) -> tuple[Iterator[Batch], int]:
        """Batches for `statistics`, and the number of groups."""
        checks.choice("by", by, ("unit", "cluster"))
        own = self.snapshot()
        groups = (
            np.arange(self.grid.units)
            if by == "unit"
            else _annotation(own, "clusters", "cluster_units")
        )
        groups = np.append(groups, -1)
        return self._measurable(rows, lambda x: groups[own.bmus(x)], own_rows), groups.max() + 1

    def _summary(
        self, compute: Callable[..., np.ndarray], x: Any, values: Any, by: str, weight: Any
    ) -> Any:
        table = x if values is None else values
        rows = self._read(
            x, values if values is None else _as_values(values), weight, labelled=True
        )
        (batches, groups), shapes = self._grouped(rows, by), []

        def as_columns(batch: Batch) -> Batch:
            shapes.append(batch.y.shape[1:])
            return batch._replace(y=_as_values(batch.y).reshape(len(batch.x), -1))

        result = compute(rows, map(as_columns, batches), groups)
        if hasattr(table, "columns"):
            names = table[
                choose_columns(table, self.features if values is None else None)[0]
            ].columns
            return type(table)(result, columns=names).rename_axis(by)
        result = result.reshape(groups, *shapes[0])
        return self._on_grid(result) if by == "unit" else result

    def _annotate(self, **changes: Any) -> None:
        with self._parameter_lock:
            self.notes.value = dataclasses.replace(self.snapshot().annotations, **changes)

    def _on_grid(self, by_unit: np.ndarray) -> np.ndarray:
        return by_unit.reshape(self.grid.m, self.grid.n, *by_unit.shape[1:])

    def _checked_grid(self, name: str, values: Any, dtype: type) -> np.ndarray | None:
        if values is None:
            return None
        array: np.ndarray = np.array(values, dtype)
        array[np.ma.getmaskarray(values)] = None if dtype is object else -1
        shape = self.grid.m, self.grid.n
        if array.shape not in [shape, (self.grid.units,)]:
            raise ValueError(f"`{name}` must have shape {shape}. Received: {array.shape}")
        return array.reshape(shape)


def _annotation(parameters: Parameters, name: str, method: str) -> Any:
    if (found := getattr(parameters.annotations, name)) is None:
        raise checks.NotFittedError(f"The map has no {name}; training clears it. Call `{method}`.")
    return found


def _as_values(values: Any) -> np.ndarray:
    is_table = hasattr(values, "columns")
    array = as_matrix(values, None)[0] if is_table else as_numbers(values, "`values`")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def _plain_if_whole(array: np.ma.MaskedArray) -> np.ndarray:
    return array if np.ma.is_masked(array) else array.data
